#include "translator/compiler/cpu/emit/convolutions.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/emit/filters.h"
#include "translator/compiler/cpu/emit/loops.h"
#include "translator/compiler/cpu/emit/onednn.h"
#include "translator/compiler/cpu/emit/products.h"
#include "translator/compiler/cpu/emit/routines.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

struct DenseMatrix {
  v1::Address address;
  Shape shape;
  Shape strides = {shape[1], 1};

  DenseMatrix Transposed() const {
    return {address, {shape[1], shape[0]}, {strides[1], strides[0]}};
  }
};

class ConvolutionEmitter {
 public:
  ConvolutionEmitter(const EmitContext& context, NodeId id, const Cluster* epilogue, Module& module)
      : context_(context),
        id_(id),
        node_(context.node(id)),
        arrays_(ArraysByRole(context.layout.graph, id)),
        sizes_(UnfoldedSizesOf(context.layout.graph, node_)),
        epilogue_(epilogue),
        module_(module) {}

  std::vector<v1::Task> TasksOf(ConvolutionMethod method) const {
    switch (method) {
      case ConvolutionMethod::kDepthwise:
        return {Routine("depthwise", EmitDepthwise)};
      case ConvolutionMethod::kImplicit:
        return {Routine("implicit", EmitImplicit)};
      case ConvolutionMethod::kWinograd:
        return {Routine("winograd", EmitWinograd)};
      case ConvolutionMethod::kUnfoldedByRows:
        return UnfoldedByRows();
      case ConvolutionMethod::kUnfoldedByColumns:
        return UnfoldedByColumns();
      case ConvolutionMethod::kUnfoldedByTaps:
        return UnfoldedByTaps();
      case ConvolutionMethod::kDirect:
        return {Direct()};
    }
    __builtin_unreachable();
  }

  // As a task of its own.
  v1::Task Epilogue() const { return KernelTask("epilogue", EmitLoops(context_, *epilogue_)); }

 private:
  v1::Task Routine(const char* label, decltype(EmitImplicit)* emit) const {
    KernelText text(context_.expressions);
    emit(context_, id_, epilogue_, text);
    return KernelTask(label, text);
  }

  v1::Task Direct() const {
    v1::Task task;
    task.set_label("direct");
    *task.mutable_convolution() = DescribeConvolution(context_, id_);
    return task;
  }

  std::vector<v1::Task> UnfoldedByRows() const {
    const DenseMatrix windows = {Transient(0), {sizes_.pixels, sizes_.depth}};
    if (id_ == arrays_.image) return {Product(Result(), Weights(), windows), Fold("FoldByRows")};
    return {Unfold("UnfoldByRows"), id_ == arrays_.result
                                        ? Product(windows, Weights().Transposed(), Result())
                                        : Product(Result().Transposed(), windows, Weights())};
  }

  std::vector<v1::Task> UnfoldedByColumns() const {
    const DenseMatrix windows = {Transient(0), {sizes_.depth, sizes_.pixels}};
    const DenseMatrix sums = {Transient(BufferBytes(CountOf(windows.shape), node_.dtype)),
                              {sizes_.filters, sizes_.pixels}};
    return {Unfold("UnfoldByColumns"), Product(Weights(), windows, sums), Transpose(sums)};
  }

  std::vector<v1::Task> UnfoldedByTaps() const {
    const DenseMatrix windows = {Transient(0), {sizes_.pixels, sizes_.depth}};
    const DenseMatrix weights = {Transient(BufferBytes(CountOf(windows.shape), node_.dtype)),
                                 Weights().shape};
    const Shape& shape = context_.node(arrays_.weights).shape;
    KernelText text(context_.expressions);
    std::string arguments = Pointers(Weights().address, weights.address, text);
    for (const Size& size : {shape[0], shape[1], shape[2] * shape[3]})
      absl::StrAppend(&arguments, ", ", text.Number(size));
    text.Line(absl::StrCat("PutChannelsLast(", arguments, ");"));
    return {KernelTask("transpose", text), Product(Result(), weights, windows), Fold("FoldByTaps")};
  }

  DenseMatrix Weights() const {
    return {context_.AddressOf(arrays_.weights), {sizes_.filters, sizes_.depth}};
  }

  DenseMatrix Result() const {
    return {context_.AddressOf(arrays_.result), {sizes_.pixels, sizes_.filters}};
  }

  v1::Address Transient(const Size& byte_offset) const {
    v1::Address address;
    address.set_offset(context_.expressions.Add(context_.memory.transients.at(id_).offset,
                                                context_.expressions.Of(byte_offset)));
    return address;
  }

  v1::Task Unfold(const char* routine) const {
    return KernelTask("unfold",
                      CopyWindows(routine, context_.AddressOf(arrays_.image), Transient(0)));
  }

  v1::Task Fold(const char* routine) const {
    return KernelTask("fold", CopyWindows(routine, Transient(0), context_.AddressOf(id_)));
  }

  KernelText CopyWindows(const char* routine, const v1::Address& from,
                         const v1::Address& to) const {
    KernelText text(context_.expressions);
    const std::string arrays = Pointers(from, to, text);
    const std::string sizes =
        WindowSizesText(context_.node(arrays_.image).shape, context_.node(arrays_.result).shape,
                        node_.as<Window>(), sizes_.pixels * sizes_.depth * kWorkPerCopy, text);
    text.Line(absl::Substitute("$0($1, $2);", routine, arrays, sizes));
    return text;
  }

  // Writes the transposed matrix to the result.
  v1::Task Transpose(const DenseMatrix& matrix) const {
    KernelText text(context_.expressions);
    const std::string arrays = Pointers(matrix.address, context_.AddressOf(id_), text);
    const std::string rows = text.Number(matrix.shape[0]);
    const std::string columns = text.Number(matrix.shape[1]);
    const bool is_parallel = text.Parallelize(CountOf(matrix.shape) * kWorkPerCopy);
    text.Line(absl::Substitute("Transpose($0, $1, $2, $2, $1, $3);", arrays, rows, columns,
                               is_parallel ? "chunk" : "kWhole"));
    return KernelTask("transpose", text);
  }

  v1::Task Product(const DenseMatrix& left, const DenseMatrix& right,
                   const DenseMatrix& result) const {
    const Target& target = context_.target;
    if (!target.has_matrix_unit && (!target.has_fast_products || target.rounds_products))
      return OwnProduct(left, right, result);
    const auto describe = [&](const DenseMatrix& matrix) {
      return DescribeArray(matrix.address, matrix.shape, matrix.strides, context_.expressions);
    };
    v1::Task task;
    task.set_label("multiply");
    v1::MatrixProduct& product = *task.mutable_matrix_product();
    product.set_rounds(target.has_matrix_unit);
    *product.mutable_left() = describe(left);
    *product.mutable_right() = describe(right);
    *product.mutable_result() = describe(result);
    return task;
  }

  v1::Task OwnProduct(const DenseMatrix& left, const DenseMatrix& right,
                      const DenseMatrix& result) const {
    KernelText text(context_.expressions);
    const std::string first = text.Pointer(left.address, "const float");
    const std::string others = Pointers(right.address, result.address, text);
    const Size& rows = result.shape[0];
    const Size& columns = result.shape[1];
    const std::string sizes =
        text.Numbers({rows, columns, left.shape[1], left.strides[0], left.strides[1],
                      right.strides[0], right.strides[1], result.strides[0]});
    const Microkernels chosen =
        ChooseMicrokernels(rows, columns, node_.dtype, Packing::kNone, context_.target);
    const std::string workspace = text.Workspace(WorkspaceBytesOf(chosen, node_.dtype), "float");
    const bool is_parallel = text.Parallelize(rows * columns * left.shape[1] / 16);
    text.Line(absl::Substitute("Multiply($0, $1, {$2}, $3, {}, $4, $5);", first, others, sizes,
                               NameOf(chosen), workspace, is_parallel ? "chunk" : "kWhole"));
    return KernelTask("multiply", text);
  }

  std::string Pointers(const v1::Address& from, const v1::Address& to, KernelText& text) const {
    const std::string type = context_.ElementType(id_);
    const std::string reader = text.Pointer(from, "const " + type);
    return absl::StrCat(reader, ", ", text.Pointer(to, type));
  }

  v1::Task KernelTask(const char* label, const KernelText& text) const {
    v1::Task task;
    task.set_label(label);
    module_.Add(text, task.mutable_kernel());
    return task;
  }

  const EmitContext& context_;
  const NodeId id_;
  const Node& node_;
  const ByRole<NodeId> arrays_;
  const UnfoldedSizes sizes_;
  const Cluster* epilogue_;
  Module& module_;
};

}  // namespace

std::vector<v1::Task> EmitConvolution(const EmitContext& context, NodeId id,
                                      const Cluster* epilogue, Module& module) {
  const ConvolutionEmitter emitter(context, id, epilogue, module);
  std::vector<v1::Task> tasks;
  for (const auto [method, predicate] :
       MethodsOf(context.layout.graph, context.node(id), context.target, context.expressions)) {
    std::vector<v1::Task> parts = emitter.TasksOf(method);
    if (epilogue != nullptr && !IsOneKernel(method)) parts.push_back(emitter.Epilogue());
    for (v1::Task& task : parts) {
      if (!IsConstant(predicate)) task.set_predicate(predicate);
      tasks.push_back(std::move(task));
    }
  }
  return tasks;
}

}  // namespace sotd::compiler

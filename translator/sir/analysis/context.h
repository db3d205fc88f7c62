#pragma once

#include <any>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "translator/sir/analysis/op_set.h"
#include "translator/sir/builder.h"

namespace sotd::v1 {
class InferenceRequest;
class InferenceResult;
}  // namespace sotd::v1

namespace sotd::sir {

absl::Status WouldRaise(std::string_view why);
absl::Status DependsOnData(std::string_view why);
absl::Status NotSupported(std::string_view why);

// Of a dtype, a VarType, or a string such as "float32".
std::optional<DType> DTypeOf(const Argument& argument);

// Stands for a result that only the op's backward reads, and that Paddle's Python drops. The
// simulator breaks the graph at the op if a program uses one.
inline Argument Workspace() { return {}; }

struct Tensor : TensorMeta {
  ValueId id;
};

// One call, while a rule works on it. It reads the builder and changes only itself and the
// assumptions, so a rule may give up at any point.
class Context {
 public:
  Context(const Builder& builder, Assumptions& assumptions, Inference& inference, Op op);

  // Binds the arguments, applies the rule, and makes the checks that all rules share.
  absl::Status Run(const Leaf& leaf);

  // The arguments, by the names of the signature, whose types they are known to have.
  const Argument& argument(std::string_view name) const;
  bool has(std::string_view name) const { return !argument(name).is_none(); }
  Tensor tensor(std::string_view name) const { return TensorOf(argument(name)); }
  std::vector<Tensor> tensors(std::string_view name) const;
  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  // Paddle takes most attributes as a C float, also for a kernel of doubles.
  double single(std::string_view name) const;
  Ints integers(std::string_view name) const;  // None is empty.
  Size size(std::string_view name) const { return argument(name).AsSize().value_or(0); }
  Shape sizes(std::string_view name) const;  // None is empty.
  std::string_view text(std::string_view name) const;
  DType dtype(std::string_view name) const;

  bool IsTensor(const Argument& argument) const;
  Tensor TensorOf(const Argument& argument) const;
  // Unset unless it is a constant number, a size or a scalar input.
  std::optional<ScalarType> NumberType(const Argument& argument) const;
  // Turns the scalar inputs and sizes within an argument into constants.
  void Specialize(Argument& argument);
  void SpecializeScalars(Argument& argument);  // The same, but sizes stay.
  const Constant& HintOf(ValueId scalar) const { return builder_.states_[scalar].hint; }
  // Turns the scalar inputs within an argument into constants, and tensors into the ints that they
  // are known to hold. That is a list where the argument is a vector, if `may_be_list`.
  void ReadSizes(Argument& argument, bool may_be_list);
  std::optional<Shape> ContentsOf(ValueId tensor) const;  // See OpSet::Folder.
  // The float that a tensor was filled with, if nothing can have changed it since.
  const double* FillOf(const Tensor& tensor) const;
  // The one element of a tensor of float32 or float64, if it is known, as that dtype holds it.
  std::optional<double> FloatIn(const Tensor& tensor) const;

  // Refuses the call, since the elements of the argument's tensors are unknown, and give sizes.
  absl::Status LacksElements(const Argument& argument, std::string_view why);
  // Whether nobody can tell those, so that the rule had better learn the sizes.
  bool does_without_elements() const { return builder_.learns_sizes_ && lacking_ == nullptr; }
  // A new LearnedSize. The rule must ask before it makes a result, and give it to an axis of one.
  absl::StatusOr<Size> Learn(std::optional<ValueId> mask = std::nullopt);
  static Size LearnedSymbol(ValueId symbol);

  // Puts a question to the worker's Paddle, under the op's modes.
  absl::StatusOr<v1::InferenceResult> Ask(v1::InferenceRequest request);

  bool Equal(const Size& a, const Size& b) { return assumptions_.Equal(a, b); }
  bool Equal(const Shape& a, const Shape& b) { return assumptions_.Equal(a, b); }
  bool Less(const Size& a, const Size& b) { return assumptions_.Less(a, b); }
  int64_t Fix(const Size& size) { return assumptions_.Fix(size); }
  // Unlike the above, this is false where the answer could change, and assumes nothing.
  bool SurelyLess(const Size& a, const Size& b) const;
  bool IsEmpty(const Shape& shape);
  bool IsContiguous(const TensorMeta& meta);  // False if its strides are unknown.

  const Rule& rule() const { return leaf_->rule; }
  const Signature& signature() const { return leaf_->signature; }
  bool in_place() const { return leaf_->in_place; }
  Op& op() { return op_; }
  const Builder& builder() const { return builder_; }
  Assumptions& assumptions() { return assumptions_; }
  bool under_amp() const { return builder_.amp().is_on(); }
  bool on_cpu() const { return place_ == "cpu"; }

  Operand OperandOf(const Argument& argument) const;
  // Gives the op the form of its leaf, if that has one. The operands are the named arguments, with
  // lists spread out.
  void Describe(std::initializer_list<std::string_view> operands, std::any attributes = {});
  void DescribeAs(const FormDefinition& definition,
                  std::initializer_list<std::string_view> operands, std::any attributes = {});
  // Takes the form away, so that only replay runs the op. `sotd explain` shows the literal.
  void LeaveToPaddle(std::string_view why) { op_.form = {.refusal = why}; }
  // The same, whatever form the rule goes on to give it.
  void LeaveToPaddleAnyway(std::string_view why) { refusal_ = why; }
  // Names the dtype that picks the kernel, if it is not that of the first tensor.
  void RunAs(DType dtype) { kernel_dtype_ = dtype; }

  // Has the worker try the call, and take the dtypes and shapes of its results from that.
  void Doubt() { is_doubtful_ = true; }
  // Says that autograd records the op, where no signature tells.
  void RecordGradient() { needs_gradient_ = true; }
  void SetGradEnabled(bool enabled) { new_grad_enabled_ = enabled; }
  void SetAmp(Amp amp) { new_amp_ = std::move(amp); }

  // Results. They need a gradient if an argument that one flows to does.
  Argument New(DType dtype, Shape shape);
  Argument Filled(DType dtype, Shape shape, Constant fill);
  Argument View(const Tensor& base, Shape shape, std::optional<Shape> strides);
  Argument MayView(const Tensor& base, Shape shape);
  // Another Python object with the same storage and autograd state.
  Argument Twin(const Tensor& base);
  // The same, without the autograd state.
  Argument Detached(const Tensor& base);
  // The argument itself, which has this meta from now on.
  Argument Same(Tensor tensor);
  // The argument itself, with new data.
  Outcome Write(Tensor tensor);
  // A result with no more said of it than its meta.
  Argument Define(TensorMeta meta, std::vector<ValueId> aliases);

 private:
  friend class Builder;

  size_t IndexOf(std::string_view name) const;
  absl::Status Bind();
  absl::Status Accept(const Parameter& parameter, Argument& argument);
  // Turns a tensor into the float that it is known to hold.
  void ReadFloat(Argument& argument) const;
  bool Fits(Parameter::Type type, const Argument& argument) const;
  absl::Status FindPlace();
  bool HasContiguousArguments() const;
  absl::Status CheckKernel();
  // Whether the result is the argument again, whatever its dtype and shape are.
  bool IsIdentity() const;
  // Turns the op's one new result into a write to its first argument.
  Outcome WriteResultInPlace();

  const Builder& builder_;
  Assumptions& assumptions_;
  Inference& inference_;
  Op op_;
  const Leaf* leaf_ = nullptr;
  std::vector<ValueId>* lacking_ = nullptr;
  std::vector<Argument*> bound_;  // For each parameter; null where its fallback holds.
  std::string place_;
  std::optional<DType> kernel_dtype_;
  bool needs_gradient_ = false;
  std::string_view refusal_;
  bool is_doubtful_ = false;
  mutable std::string misspelt_;  // A name that the rule read, and that is no parameter.

  // For the builder to take over.
  std::vector<ValueId> specialized_;
  ValueId next_value_;
  Constant fill_;
  std::optional<bool> new_grad_enabled_;
  std::optional<Amp> new_amp_;
  std::optional<ValueId> twin_of_;
  std::optional<ValueId> sharer_of_;
};

}  // namespace sotd::sir

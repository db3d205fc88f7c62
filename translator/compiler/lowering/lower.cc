#include "translator/compiler/lowering/lower.h"

#include <algorithm>
#include <array>

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

// Keeps all arithmetic on sizes and offsets far from overflow.
constexpr int64_t kMaxElements = int64_t{1} << 36;

Lowering FindLowering(std::string_view form) {
  static const Lowerings* const kAll = [] {
    auto* all = new Lowerings(PointwiseLowerings());
    all->merge(FunctionLowerings());
    all->merge(LookupLowerings());
    all->merge(ResamplingLowerings());
    all->merge(RecurrentLowerings());
    all->merge(ShapeLowerings());
    all->merge(ReductionLowerings());
    all->merge(LayerLowerings());
    return all;
  }();
  const auto entry = kAll->find(form);
  return entry == kAll->end() ? nullptr : entry->second;
}

// Symbolic sizes are tested when the plan runs.
bool AreModerate(int64_t least, const Shape& sizes) {
  return std::ranges::all_of(sizes, [&](const Size& size) {
    return !size.is_constant() || (size.hint() >= least && size.hint() <= kMaxElements);
  });
}

bool IsNative(const sir::TensorMeta& meta) {
  // Paddle passes gradients through a cast to these, in their own dtype.
  const bool is_discrete =
      meta.stop_gradient && (meta.dtype == sir::DType::kBool || meta.dtype == sir::DType::kInt32 ||
                             meta.dtype == sir::DType::kInt64);
  return (meta.dtype == sir::DType::kFloat32 || is_discrete) && meta.place == "cpu" &&
         AreModerate(1, meta.shape) && AreModerate(1, {CountOf(meta.shape)}) &&
         (!meta.strides || AreModerate(-kMaxElements, *meta.strides));
}

// Nothing unless the operand is a number.
std::optional<Scalar> ScalarOf(const sir::Graph& graph, const sir::Operand& operand) {
  if (operand.is_tensor()) return std::nullopt;
  if (operand.size) return Scalar::Integer(*operand.size);
  if (operand.value) {
    const bool is_real = graph.values[*operand.value].scalar_type == sir::ScalarType::kFloat;
    return is_real ? Scalar::RealInput(*operand.value)
                   : Scalar::Integer(Size::Symbol(*operand.value, 0));
  }
  if (const auto* real = operand.constant.As<double>()) return Scalar::Real(*real);
  if (const auto* integer = operand.constant.As<int64_t>()) return Scalar::Integer(*integer);
  if (const auto* truth = operand.constant.As<bool>()) return Scalar::Integer(*truth ? 1 : 0);
  return std::nullopt;
}

// Such as the cache that decoding starts with.
bool IsEmptyPart(const sir::Op& op, const sir::TensorMeta& meta) {
  return op.form.name == "concat" && CountOf(meta.shape) == 0 && meta.stop_gradient;
}

bool HasNativeOperands(const sir::Graph& graph, const sir::Op& op) {
  const sir::TensorMeta& result = op.results[0].meta;
  bool has_gradient = false;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.meta) {
      if (!IsNative(*operand.meta) && !IsEmptyPart(op, *operand.meta)) return false;
      has_gradient = has_gradient || !operand.meta->stop_gradient;
    } else if (const std::optional<Scalar> scalar = ScalarOf(graph, operand)) {
      // Kernels have it only as a float32, which holds too few integers.
      if (scalar->kind == Scalar::Kind::kRealInput && sir::IsInteger(result.dtype)) return false;
    } else if (!operand.is_absent()) {
      return false;
    }
  }
  return result.stop_gradient || has_gradient;  // Only Paddle makes a leaf.
}

bool DrawsNothing(const sir::Op& op) {
  return op.form.name == "rnn" && op.form.Get<double>("dropout") == 0;
}

// Whether the op, in place, has the gradient of its plain form, and Paddle's backward accepts it.
bool ActsAsPlainForm(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"add", "exp", "relu", "scale", "set_index", "sigmoid", "softmax", "subtract", "tanh"});
  return op.results[0].meta.stop_gradient || MovesToNewStorage(op) ||
         (op.grad_enabled && std::ranges::count(kForms, op.form.name) != 0);
}

Term NonEmpty(Term term) {
  for (const Size& size : term.shape()) term.builder->RequireAtLeast(size, 1);
  return term;
}

// Paddle wraps or refuses a number that meets int32 and does not fit it, each op in its own way.
bool RequireNumbersToFit(const sir::Graph& graph, const sir::Op& op, Builder& builder) {
  const auto is_int32 = [](const sir::Operand& operand) {
    return operand.meta && operand.meta->dtype == sir::DType::kInt32;
  };
  if (op.results[0].meta.dtype != sir::DType::kInt32 &&
      std::ranges::none_of(op.form.operands, is_int32)) {
    return true;
  }
  return std::ranges::all_of(op.form.operands, [&](const sir::Operand& operand) {
    const Size number = ScalarOf(graph, operand).value_or(Scalar{}).integer;
    return builder.RequireAtLeast(number, INT32_MIN) && builder.RequireAtLeast(INT32_MAX, number);
  });
}

// The term, under the expressions that the shape has for its sizes.
Term Conformed(Term term, const Shape& shape) {
  for (const int64_t axis : DifferingAxes(term.shape(), shape)) {
    term = Resized(term, axis, shape[axis]);
  }
  return NonEmpty(term);
}

// Whether a region can stand in for the op in making this result.
bool Fits(Term term, const sir::Result& result, const sir::Op& op) {
  const sir::TensorMeta& meta = result.meta;
  if (!IsNative(meta) || term.rank() != meta.rank() || term.type() != TypeOf(meta.dtype))
    return false;
  for (int axis = 0; axis < meta.rank(); ++axis) {
    if (!term.builder->RequireEqual(term.shape()[axis], meta.shape[axis])) return false;
  }
  if (!result.is_new) return true;
  if (IsViewOp(op)) return result.aliases.size() == 1;
  return result.aliases.empty() &&
         (!meta.strides || *meta.strides == sir::ContiguousStrides(meta.shape));
}

// Where eager copies an input, backward must not see later changes to that input.
Term Detached(Term term) {
  Term viewed = term;
  while (IsView(viewed.node().primitive) || viewed.Is(Primitive::kWithGradient)) {
    viewed = viewed.operand(0);
  }
  return viewed.Is(Primitive::kInput) ? Copy(term) : term;
}

}  // namespace

Term Site::As(size_t index, sir::DType dtype) const {
  constexpr double kInt32End = 0x1p31;
  const Term x = (*this)[index];
  const std::optional<sir::TensorMeta>& meta = op.form.operands[index].meta;
  if (meta && meta->dtype == dtype) return x;
  if (dtype == sir::DType::kBool) return Truth(x);
  const Term y = Converted(x, TypeOf(dtype));
  if (dtype != sir::DType::kInt32 || x.type() == Type::kInteger || !meta) return y;
  return IfLess(Abs(x), kInt32End, y, -kInt32End);  // As the processor converts.
}

std::optional<double> Site::Number(size_t index) const {
  if (op.form.operands[index].is_tensor() || !operands[index]) return std::nullopt;
  return (*this)[index].node().scalar.value();
}

bool NeedsDraw(const sir::Op& op) { return op.form.name == "dropout" && op.is_random; }

bool IsViewOp(const sir::Op& op) { return !op.results.empty() && !op.results[0].aliases.empty(); }

bool SavesResult(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"divide", "exp", "hardsigmoid", "log_softmax", "max", "max_pool2d", "min", "reciprocal",
       "relu", "relu6", "rsqrt", "sigmoid", "softmax", "sqrt", "tanh"});
  return std::ranges::find(kForms, op.form.name) != kForms.end();
}

bool Lower(const sir::Graph& graph, const sir::Op& op, std::optional<Term> draw, Builder& builder,
           Bindings& bindings) {
  const Lowering lowering = FindLowering(op.form.name);
  if (lowering == nullptr || op.results.empty() || (op.form.in_place && !ActsAsPlainForm(op)) ||
      (op.is_random && !draw && !DrawsNothing(op))) {
    return false;
  }
  if (!RequireNumbersToFit(graph, op, builder)) return false;
  Site site = {.builder = builder, .op = op, .draw = draw};
  for (const sir::Operand& operand : op.form.operands) {
    std::optional<Term>& term = site.operands.emplace_back();
    if (const std::optional<Scalar> scalar = ScalarOf(graph, operand)) {
      term = builder.Constant(
          *scalar, scalar->kind == Scalar::Kind::kInteger ? Type::kInteger : Type::kFloat);
    } else if (operand.value && operand.meta && !IsEmptyPart(op, *operand.meta)) {
      term = Conformed(bindings.at(*operand.value), operand.meta->shape);
    }
  }
  const Results results = lowering(site);
  if (results.empty() || (!op.form.in_place && site.writes.size() != op.writes.size()))
    return false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!Fits(results[i], op.results[i], op)) return false;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const sir::Result& result = op.results[i];
    if (!result.is_new && !op.form.in_place) continue;
    Term term = Conformed(results[i], result.meta.shape);
    if (!IsViewOp(op)) {
      if (result.meta.dtype == sir::DType::kInt32) term = Pointwise(Primitive::kToInt32, {term});
      term = Detached(term);
    }
    const bool stops = result.meta.stop_gradient && result.meta.dtype == sir::DType::kFloat32;
    bindings[result.value] = stops ? StopGradient(term) : term;
  }
  for (const auto& [position, term] : site.writes) {
    bindings[op.form.operands[position].value.value_or(0)] = StopGradient(term);
  }
  return true;
}

std::optional<Trial> TryLowering(const sir::Graph& graph, const sir::Op& op) {
  if (op.results.empty() || !IsNative(op.results[0].meta) || !HasNativeOperands(graph, op)) {
    return std::nullopt;
  }
  Builder builder;
  Bindings bindings;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.value && operand.meta) {
      bindings[*operand.value] =
          builder.Input(*operand.value, operand.meta->shape, TypeOf(operand.meta->dtype));
    }
  }
  std::optional<Term> draw;
  if (NeedsDraw(op)) draw = builder.Input(-1, op.results[0].meta.shape);
  if (!Lower(graph, op, draw, builder, bindings)) return std::nullopt;
  Trial trial;
  for (const auto& [value, term] : bindings) trial.bound.push_back(value);
  for (NodeId id = 0; id < builder.size(); ++id) {
    trial.has_convolution |= IsConvolution(builder.node(id).primitive);
    if (builder.node(id).primitive == Primitive::kMatMul) ++trial.product_count;
  }
  return trial;
}

}  // namespace sotd::compiler

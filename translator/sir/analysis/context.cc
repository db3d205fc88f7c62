#include "translator/sir/analysis/context.h"

#include <algorithm>

#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/inference/inferred.h"

namespace sotd::sir {

absl::Status WouldRaise(std::string_view why) { return {kWouldRaise, std::string(why)}; }
absl::Status DependsOnData(std::string_view why) { return {kDependsOnData, std::string(why)}; }
absl::Status NotSupported(std::string_view why) { return {kNotSupported, std::string(why)}; }

Context::Context(const Builder& builder, Assumptions& assumptions, Inference& inference, Op op)
    : builder_(builder),
      assumptions_(assumptions),
      inference_(inference),
      op_(std::move(op)),
      next_value_(builder.value_count()) {}

absl::Status Context::Run(const Leaf& leaf) {
  leaf_ = &leaf;
  RETURN_IF_ERROR(Bind());
  const Outcome outcome = leaf.rule.apply(*this);
  if (!misspelt_.empty())
    return absl::InternalError("its rule reads the unknown name " + misspelt_);
  ASSIGN_OR_RETURN(op_.result, outcome);
  RETURN_IF_ERROR(CheckKernel());
  if (leaf.in_place) {
    ASSIGN_OR_RETURN(op_.result, WriteResultInPlace());
  }
  if (!op_.form.FitsItsDefinition())
    return absl::InternalError("its rule and its row disagree on the form");
  if (is_doubtful_) {
    RETURN_IF_ERROR(Confirm(*this));
    if (!IsIdentity()) LeaveToPaddle("it has a rare dtype, an empty tensor or mixed precision");
  }
  if (!refusal_.empty()) LeaveToPaddle(refusal_);
  if (op_.is_irreversible && op_.form.exists())
    LeaveToPaddle("it writes to an input that autograd records");
  return absl::OkStatus();
}

bool Context::IsIdentity() const {
  return op_.writes.empty() && !op_.results.empty() && (twin_of_ || !op_.results[0].is_new);
}

absl::Status Context::CheckKernel() {
  bool has_empty = false;
  bool has_floats = false;
  const auto inspect = [&](const TensorMeta& meta) {
    if (!kernel_dtype_) kernel_dtype_ = meta.dtype;
    has_empty |= IsEmpty(meta.shape);
    op_.can_raise |= meta.rank() > kRankOfAllKernels;
  };
  for (const Argument* argument : bound_) {
    if (argument == nullptr) continue;
    argument->ForEachValue([&](ValueId id) {
      if (builder_.is_tensor(id)) {
        inspect(builder_.meta(id));
        has_floats |= IsFloat(builder_.meta(id).dtype);
      }
    });
  }
  for (const Result& result : op_.results) {
    if (!IsPossible(result.meta.shape)) return WouldRaise("no tensor can have the result's shape");
    if (result.meta.place.empty()) return NotSupported("a tensor on no particular device");
    if (&result == &op_.results.front()) inspect(result.meta);
  }
  if (has_empty && (rule().traits & kEmptyToo) == 0) Doubt();
  if (under_amp() && has_floats && !sharer_of_ && !in_place() && !op_.results.empty() &&
      op_.results[0].is_new)
    Doubt();
  if (!kernel_dtype_ || (rule().dtypes & Only(*kernel_dtype_)) != 0) return absl::OkStatus();
  // Accelerators have most float kernels in half precision too. Replay finds out.
  const bool is_likely =
      !on_cpu() && (kHalves & Only(*kernel_dtype_)) != 0 && (rule().dtypes & kFloats) != 0;
  op_.can_raise = true;
  if (!is_likely) Doubt();
  return absl::OkStatus();
}

absl::StatusOr<v1::InferenceResult> Context::Ask(v1::InferenceRequest request) {
  request.set_grad_enabled(op_.grad_enabled);
  if (builder_.amp().is_on()) builder_.amp().ToConstant().ToProto(request.mutable_amp());
  ASSIGN_OR_RETURN(const std::string bytes, inference_.Infer(CanonicalBytes(request)));
  v1::InferenceResult answer;
  if (answer.ParseFromString(bytes)) return answer;
  return absl::InvalidArgumentError("a malformed inference");
}

bool Context::SurelyLess(const Size& a, const Size& b) const {
  return assumptions_.Settled(a, Assumptions::Relation::kLess, b).value_or(false);
}

bool Context::IsEmpty(const Shape& shape) {
  const auto zero = std::ranges::find(shape, 0, &Size::hint);
  if (zero != shape.end()) return Equal(*zero, 0);
  return !std::ranges::all_of(shape, [&](const Size& size) { return Less(0, size); });
}

bool Context::IsContiguous(const TensorMeta& meta) {
  return meta.strides && Equal(*meta.strides, ContiguousStrides(meta.shape));
}

Operand Context::OperandOf(const Argument& argument) const {
  if (argument.kind == Argument::Kind::kSize) return {.size = argument.size};
  if (!argument.is_value()) return {.constant = argument.constant};
  if (!IsTensor(argument)) return {.value = argument.value};
  return {.value = argument.value, .meta = TensorOf(argument)};
}

void Context::Describe(std::initializer_list<std::string_view> operands, std::any attributes) {
  if (rule().form != nullptr) DescribeAs(*rule().form, operands, std::move(attributes));
}

void Context::DescribeAs(const FormDefinition& definition,
                         std::initializer_list<std::string_view> operands, std::any attributes) {
  Form& form = op_.form;
  form.definition = &definition;
  form.attributes = std::move(attributes);
  for (const std::string_view name : operands) {
    const Argument& given = argument(name);
    if (!given.is_sequence()) form.operands.push_back(OperandOf(given));
    for (const Argument& item : given.items) form.operands.push_back(OperandOf(item));
  }
}

Argument Context::Define(TensorMeta meta, std::vector<ValueId> aliases) {
  const auto exact = [&](const Size& size) {
    return size.is_exact() ? assumptions_.Simplify(size) : Fix(size);
  };
  meta.MapSizes(exact);
  if (IsEmpty(meta.shape)) meta.strides.reset();  // Kernels do not agree on them.
  op_.results.push_back({next_value_, std::move(meta), true, std::move(aliases)});
  return Argument::Value(next_value_++);
}

bool Context::HasContiguousArguments() const {
  bool are_contiguous = true;
  for (const Argument& argument : op_.arguments) {
    argument.ForEachValue([&](ValueId id) {
      are_contiguous &= !builder_.is_tensor(id) || builder_.meta(id).IsSurelyContiguous();
    });
  }
  return are_contiguous;
}

Argument Context::New(DType dtype, Shape shape) {
  // On accelerators, some kernels copy the layout of an argument.
  std::optional<Shape> strides;
  if (on_cpu() || builder_.copies_views_ || HasContiguousArguments())
    strides = ContiguousStrides(shape);
  return Define({dtype, std::move(shape), std::move(strides), !needs_gradient_, place_}, {});
}

Argument Context::Filled(DType dtype, Shape shape, Constant fill) {
  fill_ = std::move(fill);
  return New(dtype, std::move(shape));
}

Argument Context::MayView(const Tensor& base, Shape shape) {
  std::optional<Shape> strides;
  if (builder_.copies_views_) strides = ContiguousStrides(shape);
  return Define({base.dtype, std::move(shape), std::move(strides), !needs_gradient_, place_},
                {base.id});
}

Argument Context::View(const Tensor& base, Shape shape, std::optional<Shape> strides) {
  if (builder_.copies_views_) return MayView(base, std::move(shape));
  const bool has_storage = !IsEmpty(shape);
  Argument view = Define(
      {base.dtype, std::move(shape), std::move(strides), !needs_gradient_, place_}, {base.id});
  op_.results.back().is_view = has_storage;
  return view;
}

Argument Context::Twin(const Tensor& base) {
  twin_of_ = sharer_of_ = base.id;
  needs_gradient_ = !base.stop_gradient;
  if (needs_gradient_) op_.differentiated = {base.id};
  return View(base, base.shape, base.strides);
}

Argument Context::Detached(const Tensor& base) {
  sharer_of_ = base.id;
  return View(base, base.shape, base.strides);
}

Argument Context::Same(Tensor tensor) {
  const ValueId id = tensor.id;
  op_.results.push_back({id, std::move(static_cast<TensorMeta&>(tensor)), false});
  return Argument::Value(id);
}

Outcome Context::Write(Tensor tensor) {
  const Builder::State& state = builder_.states_[tensor.id];
  const bool is_tracked = op_.grad_enabled && !tensor.stop_gradient;
  if (state.is_outside && (is_tracked || needs_gradient_)) {
    // It may be a leaf, and a failed graph could not give it back its old gradient node.
    op_.can_raise |= is_tracked && state.is_leaf;
    op_.is_irreversible = true;
  } else if (is_tracked && state.is_leaf) {
    return WouldRaise("a write to a leaf that needs a gradient");
  }
  if (needs_gradient_) tensor.stop_gradient = false;
  op_.writes.push_back(tensor.id);
  op_.bumps_version = true;
  return Same(std::move(tensor));
}

Outcome Context::WriteResultInPlace() {
  if (op_.arguments.size() == op_.keywords.size() || !IsTensor(op_.arguments[0]) ||
      op_.results.size() != 1 || !op_.result.is_value()) {
    return NotSupported("this way of writing in place");
  }
  Tensor target = TensorOf(op_.arguments[0]);
  const TensorMeta result = std::move(op_.results[0].meta);
  op_.results.clear();
  op_.form.in_place = true;
  needs_gradient_ = !result.stop_gradient;
  if ((rule().traits & kReshapes) == 0) {
    if (result.dtype == target.dtype && Equal(result.shape, target.shape)) return Write(target);
    return NotSupported("a write that changes a tensor's shape or dtype");
  }
  const Builder::State& state = builder_.states_[target.id];
  if (state.next_sharer != target.id)
    return NotSupported("a new shape for a tensor that another object shares");
  op_.reshapes_input = op_.is_irreversible = state.is_outside;
  LeaveToPaddle("it reshapes a tensor in place");
  target.dtype = result.dtype;
  target.shape = result.shape;
  target.strides = result.strides;
  return Write(target);
}

}  // namespace sotd::sir

#include "translator/ops/optimizers/update.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "translator/ops/forms.h"
#include "translator/ops/idioms.h"
#include "translator/ops/optimizers/sparse.h"

namespace sotd::ops {
namespace {

bool IsHalf(DType dtype) { return (kHalves & Only(dtype)) != 0; }

bool HasDTypeFor(Slot::Role role, const Tensor& x, const Tensor& param) {
  if (role == Slot::Role::kSkip) return x.dtype == DType::kBool;
  if (role == Slot::Role::kAnyScalar) return ((kNumbers | kHalves) & Only(x.dtype)) != 0;
  // Accelerators keep the state of a parameter in half precision as float32.
  return x.dtype == param.dtype ||
         (param.place != "cpu" && IsHalf(param.dtype) && x.dtype == DType::kFloat32);
}

// Paddle replaces the storage of a strided tensor that it returns, and its kernels trust sizes.
bool HasLayoutFor(Context& call, Slot::Role role, const Tensor& x, const Tensor& param) {
  using enum Slot::Role;
  if (x.is_sparse()) return role == kGradient && IsSparseGradientFor(call, x, param);
  if ((role == kState || role == kPower) && !call.IsContiguous(x)) return false;
  if (role == kState || role == kGradient) return call.Equal(x.shape, param.shape);
  if (role == kPair) return call.Equal(ElementCount(x.shape), 2);
  return call.Equal(x.shape, Shape(x.rank(), 1));
}

absl::Status CheckSlot(Context& call, const Slot& slot, const Argument& given,
                       const Tensor& param) {
  if (!slot.is_used && given.is_none()) return absl::OkStatus();
  const bool fits = slot.role == Slot::Role::kNumber
                        ? call.NumberType(given).has_value()
                        : call.IsTensor(given) &&
                              HasDTypeFor(slot.role, call.TensorOf(given), param) &&
                              HasLayoutFor(call, slot.role, call.TensorOf(given), param);
  return fits ? absl::OkStatus() : NotSupported("this kind of " + std::string(slot.name));
}

// On the CPU, the kernels for half precision ignore master weights.
absl::Status AddMasterWeights(Context& call, const Argument& given, const Tensor& param) {
  if (given.is_none()) {
    return call.flag("multi_precision") ? NotSupported("a call without master weights")
                                        : absl::OkStatus();
  }
  const Tensor master = call.TensorOf(given);
  if (master.dtype != (IsHalf(param.dtype) ? DType::kFloat32 : param.dtype) ||
      !HasLayoutFor(call, Slot::Role::kState, master, param)) {
    return NotSupported("such master weights");
  }
  if (!call.on_cpu() || !IsHalf(param.dtype)) call.op().writes.push_back(master.id);
  return absl::OkStatus();
}

absl::Status AddUpdate(Context& call, size_t parameter, const std::vector<Slot>& slots) {
  sir::Op& op = call.op();
  const Tensor param = call.TensorOf(ItemFor(call.argument("param"), parameter));
  if (param.dtype != call.TensorOf(ItemFor(call.argument("param"), 0)).dtype) {
    return NotSupported("parameters of several dtypes");
  }
  for (const Slot& slot : slots) {
    const Argument given = ItemFor(call.argument(slot.name), parameter);
    RETURN_IF_ERROR(CheckSlot(call, slot, given, param));
    op.form.operands.push_back(slot.is_used ? call.OperandOf(given) : Operand{});
    if (slot.is_used && (slot.role == Slot::Role::kState || slot.role == Slot::Role::kPower)) {
      op.writes.push_back(given.value);
    }
  }
  return AddMasterWeights(call, ItemFor(call.argument("master"), parameter), param);
}

absl::Status CheckLists(Context& call, size_t parameters) {
  for (const sir::Parameter& parameter : call.signature()) {
    const Argument& given = call.argument(parameter.names[0]);
    if (parameter.type != sir::Parameter::Type::kTensors || given.is_none()) continue;
    if (given.items.size() != parameters) return NotSupported("lists of several lengths");
    // The builder would take a tensor in a list for one that gains a gradient node.
    if (call.op().grad_enabled &&
        !std::ranges::all_of(call.tensors(parameter.names[0]), &Tensor::stop_gradient)) {
      return NotSupported("a merged update outside no_grad");
    }
  }
  return absl::OkStatus();
}

// What a kernel then computes depends on the order of its loops.
bool WritesAnotherOperand(const sir::Op& op) {
  std::multiset<sir::ValueId> tensors;
  for (const Operand& operand : op.form.operands) {
    if (operand.is_tensor()) tensors.insert(operand.id());
  }
  return std::ranges::any_of(op.writes, [&](sir::ValueId id) { return tensors.count(id) > 1; });
}

bool IsTakenByRows(const Site& site, Reach reach, size_t position) {
  return site.rows && reach == Reach::kGivenRows && CountOf(site[position].shape()) != 1;
}

Term SlotTerm(const Site& site, Reach reach, size_t position) {
  const Term x = site.As(position, site.builder.precision());
  const std::optional<TensorMeta>& meta = site.op.form.operands[position].meta;
  // Only Adam takes numbers in full precision.
  if (!meta) return site.op.form.attributes.type() == typeid(forms::Adam) ? x : AsSingle(x);
  if (meta->is_sparse()) {
    return reach == Reach::kGivenRows ? TotalsOfRows(site, x) : Densified(site, x);
  }
  if (IsTakenByRows(site, reach, position)) return Gather(x, RowNumbers(site), 0);
  return CountOf(x.shape()) == 1 ? Reshape(x, {}) : x;
}

}  // namespace

Argument ItemFor(const Argument& argument, size_t parameter) {
  if (!argument.is_sequence()) return argument;
  return parameter < argument.items.size() ? argument.items[parameter] : Argument();
}

Outcome UpdateRule(Context& call, std::initializer_list<Slot> slots,
                   std::initializer_list<std::string_view> results, std::any attributes) {
  const size_t parameters = IsMerged(call) ? call.argument("param").items.size() : 1;
  return UpdatesRule(call, std::vector<std::vector<Slot>>(parameters, slots), results,
                     std::move(attributes));
}

Outcome UpdatesRule(Context& call, const std::vector<std::vector<Slot>>& slots,
                    std::initializer_list<std::string_view> results, std::any attributes) {
  RETURN_IF_ERROR(CheckLists(call, slots.size()));
  call.Describe({}, std::move(attributes));
  for (size_t i = 0; i < slots.size(); ++i) RETURN_IF_ERROR(AddUpdate(call, i, slots[i]));
  if (call.has("master")) {
    call.LeaveToPaddle("it has master weights");
  } else if (WritesAnotherOperand(call.op())) {
    call.LeaveToPaddle("it writes to a tensor that it is given twice");
  }
  for (const sir::ValueId id : call.op().writes) call.Same(call.TensorOf(Argument::Value(id)));
  std::vector<Argument> items;
  for (const std::string_view name : results) items.push_back(call.argument(name));
  return Argument::Tuple(std::move(items));
}

void LoadUpdate(const Site& site, Reach reach, size_t first, std::span<Term> update) {
  for (size_t i = 0; i < update.size(); ++i) {
    if (site.operands[first + i]) update[i] = SlotTerm(site, reach, first + i);
  }
}

void StoreUpdate(Site& site, Reach reach, size_t first, std::span<const Term> update) {
  const auto operands = std::span(site.op.form.operands).subspan(first, update.size());
  const auto skip = std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.meta && operand.meta->dtype == DType::kBool;
  });
  for (size_t i = 0; i < update.size(); ++i) {
    if (!operands[i].is_tensor() || std::ranges::count(site.op.writes, operands[i].id()) == 0) {
      continue;
    }
    Term next = update[i];
    if (skip != operands.end()) {
      next = IfEqual(update[skip - operands.begin()], 0.0, next, SlotTerm(site, reach, first + i));
    }
    const Shape& shape = site[first + i].shape();
    site.writes[first + i] = IsTakenByRows(site, reach, first + i)
                                 ? PlaceRows(next, RowNumbers(site), shape[0])
                                 : Broadcast(next, shape);
  }
}

}  // namespace sotd::ops

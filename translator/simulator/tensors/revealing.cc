#include "translator/simulator/tensors/revealing.h"

#include <algorithm>
#include <ranges>

#include "base/helpers.h"
#include "translator/ops/op_set.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/tensors/known_data.h"

namespace sotd::simulator {
namespace {

using sir::Argument;

constexpr int kMostRefoldedOps = 64;

class Revealer {
 public:
  Revealer(Heap& heap, sir::Builder& builder, Sizes& sizes,
           const absl::flat_hash_map<sir::ValueId, Value>& objects)
      : heap_(heap), builder_(builder), sizes_(sizes), objects_(objects) {}

  std::optional<sir::ValueId> Reveal(sir::ValueId tensor) {
    if (builder_.contents(tensor)) return tensor;
    const sir::TensorMeta meta = builder_.meta(tensor);
    if (!sir::IsInteger(meta.dtype) || meta.rank() > 1 || !sir::AreConstants(meta.shape) ||
        sir::ElementCount(meta.shape).hint() > ops::kMostContents) {
      return std::nullopt;
    }
    if (builder_.is_input(tensor)) {
      if (MayHaveWrittenInts()) return std::nullopt;
      return Copy(meta, [&](int64_t i) {
        return Query(heap_, helpers::queries::kElementAt, {objects_.at(tensor), heap_.Int(i)});
      });
    }
    if (const std::optional<sir::ValueId> folded = Refold(tensor)) return folded;
    const FormulaPtr formula = MayHaveWrittenInts()
                                   ? FormulaOfTensor(heap_, builder_, sizes_, tensor)
                                   : FormulaOfIndices(heap_, builder_, sizes_, objects_, tensor);
    if (formula == nullptr) return std::nullopt;
    return Copy(meta, [&](int64_t i) {
      const FormulaPtr element =
          Formula::Call(helpers::queries::kElementAt, {formula, Formula::Of(Constant::Int(i))});
      return formula->has_inputs ? Build(heap_, element) : Compute(heap_, element);
    });
  }

 private:
  bool MayHaveWrittenInts() const {
    return WritesToInput(builder_, [](sir::DType dtype) { return !sir::IsFloat(dtype); });
  }

  std::optional<sir::ValueId> IfKnown(const absl::StatusOr<Argument>& result) const {
    const bool is_known = result.ok() && result->is_value() && builder_.contents(result->value);
    return is_known ? std::optional(result->value) : std::nullopt;
  }

  std::optional<sir::ValueId> Copy(const sir::TensorMeta& meta,
                                   absl::FunctionRef<Value(int64_t)> element) {
    Argument data = Argument::List({});
    for (int64_t i = 0; i < sir::ElementCount(meta.shape).hint(); ++i)
      data.items.push_back(Argument::Of(sizes_.SizeOf(element(i))));
    const auto named = [](const std::string& name) { return Argument::Of(Constant::Name(name)); };
    return IfKnown(builder_.Call(
        helpers::leaves::kTensorOf,
        {meta.rank() == 0 ? data.items[0] : data, named("dtype." + std::string(NameOf(meta.dtype))),
         named("Place." + meta.place), Argument::Of(Constant::Bool(true))}));
  }

  // Makes the tensor's call again on revealed operands, if the builder can fold that. The guards
  // then need not run it.
  std::optional<sir::ValueId> Refold(sir::ValueId tensor) {
    std::set<sir::ValueId> written;  // Since the op.
    for (const sir::Op& op : builder_.ops() | std::views::reverse) {
      for (const sir::ValueId each : op.writes) written.insert(builder_.aliases().ClassOf(each));
      if (!op.result.is_value() || op.result.value != tensor || !op.results[0].is_new) continue;
      if (!ops::CanFold(op) || written.contains(builder_.aliases().ClassOf(tensor)) ||
          ++op_count_ > kMostRefoldedOps) {
        break;
      }
      sir::Op again = {op.callee, op.arguments, op.keywords};  // `op` moves as ops are added.
      const auto reveal = [&](Argument& argument) { return RevealAll(argument, written); };
      if (!std::ranges::all_of(again.arguments, reveal)) break;
      return IfKnown(builder_.Call(std::move(again)));
    }
    return std::nullopt;
  }

  bool RevealAll(Argument& argument, const std::set<sir::ValueId>& written) {
    if (argument.is_value() && builder_.is_tensor(argument.value)) {
      if (written.contains(builder_.aliases().ClassOf(argument.value))) return false;
      const std::optional<sir::ValueId> revealed = Reveal(argument.value);
      if (revealed) argument.value = *revealed;
      return revealed.has_value();
    }
    return std::ranges::all_of(argument.items,
                               [&](Argument& item) { return RevealAll(item, written); });
  }

  Heap& heap_;
  sir::Builder& builder_;
  Sizes& sizes_;
  const absl::flat_hash_map<sir::ValueId, Value>& objects_;
  int op_count_ = 0;
};

}  // namespace

std::optional<sir::ValueId> Revealed(Heap& heap, sir::Builder& builder, Sizes& sizes,
                                     const absl::flat_hash_map<sir::ValueId, Value>& objects,
                                     sir::ValueId tensor) {
  heap.Spend(std::ssize(builder.ops()) / 8);
  return Revealer(heap, builder, sizes, objects).Reveal(tensor);
}

}  // namespace sotd::simulator

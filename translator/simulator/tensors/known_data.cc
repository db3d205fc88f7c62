#include "translator/simulator/tensors/known_data.h"

#include <algorithm>

#include "base/helpers.h"
#include "translator/ops/op_set.h"
#include "translator/simulator/tensors/tensors.h"

namespace sotd::simulator {
namespace {

// The guards may run these ops in every call, so they must be few and small.
constexpr int kMostKnownOps = 32;
constexpr int64_t kMostKnownElements = 1 << 16;

// Takes the backward slice of a value: the ops that it depends on, as a formula.
class Slicer {
 public:
  Slicer(Heap& heap, const sir::Builder& builder, Sizes& sizes)
      : heap_(&heap),
        builder_(&builder),
        sizes_(&sizes),
        makers_(builder.value_count()),
        is_written_(builder.value_count()) {
    heap.Spend(std::ssize(builder.ops()) / 8);
    for (const sir::Op& op : builder.ops()) {
      uses_amp_ |= op.callee == sir::kSetAmp;
      for (const sir::Result& result : op.results) {
        if (result.is_new) makers_[result.value] = &op;
      }
      for (const sir::ValueId written : op.writes) is_written_[StorageOf(written)] = true;
    }
  }

  // Lets the slice start at an input.
  void Admit(sir::ValueId input, Fact fact) {
    if (!is_written_[StorageOf(input)]) formulas_[input] = Formula::Input(fact, false);
  }

  FormulaPtr OfValue(sir::ValueId value) {
    if (!builder_->is_tensor(value)) return FormulaOf(*heap_, sizes_->SymbolOf(value));
    if (const auto known = formulas_.find(value); known != formulas_.end()) return known->second;
    const FormulaPtr formula = OfTensor(value);
    return formulas_[value] = formula;
  }

 private:
  sir::ValueId StorageOf(sir::ValueId value) const { return builder_->aliases().ClassOf(value); }

  FormulaPtr OfTensor(sir::ValueId tensor) {
    const sir::TensorMeta& meta = builder_->meta(tensor);
    const bool is_view = makers_[tensor] != nullptr && makers_[tensor]->results[0].is_view;
    const bool is_costly = !is_view && sir::ElementCount(meta.shape).hint() > kMostKnownElements;
    if (makers_[tensor] != nullptr && makers_[tensor]->has_learned_sizes) return nullptr;
    if (is_written_[StorageOf(tensor)] || !meta.stop_gradient || uses_amp_ ||
        builder_->amp().is_on() || is_costly) {
      return nullptr;
    }
    if (const std::optional<sir::Shape> contents = builder_->contents(tensor)) {
      if (HasLearned(*builder_, *contents)) return nullptr;
      const Values parts = {
          heap_->List(sizes_->ValuesOf(*contents)), heap_->List(sizes_->ValuesOf(meta.shape)),
          heap_->Text(std::string(sir::NameOf(meta.dtype))), PlaceOf(*heap_, meta)};
      std::vector<FormulaPtr> arguments;
      for (const Value part : parts) arguments.push_back(FormulaOf(*heap_, part));
      return Formula::Call(helpers::formulas::kTensorHolding, std::move(arguments));
    }
    const sir::Op* op = makers_[tensor];
    if (op == nullptr || op->is_random || !op->writes.empty() || op->leaves_unset ||
        ++op_count_ > kMostKnownOps) {
      return nullptr;
    }
    return Pick(op->result, tensor, OfCall(op->callee, op->arguments, op->keywords));
  }

  static FormulaPtr Pick(const sir::Argument& pattern, sir::ValueId tensor,
                         const FormulaPtr& whole) {
    if (whole == nullptr || (pattern.is_value() && pattern.value == tensor)) return whole;
    for (int64_t i = 0; i < std::ssize(pattern.items); ++i) {
      const FormulaPtr item =
          Formula::Call("_operator.getitem", {whole, Formula::Of(Constant::Int(i))});
      if (FormulaPtr found = Pick(pattern.items[i], tensor, item)) return found;
    }
    return nullptr;
  }

  FormulaPtr OfCall(const std::string& callee, const std::vector<sir::Argument>& arguments,
                    const std::vector<std::string>& keywords = {}) {
    std::vector<FormulaPtr> parts;
    for (const sir::Argument& argument : arguments) {
      if (parts.emplace_back(OfArgument(argument)) == nullptr) return nullptr;
    }
    return Formula::Call(callee, std::move(parts), keywords);
  }

  FormulaPtr OfArgument(const sir::Argument& argument) {
    switch (argument.kind) {
      case sir::Argument::Kind::kConstant:
        return Formula::Of(argument.constant);
      case sir::Argument::Kind::kValue:
        return OfValue(argument.value);
      case sir::Argument::Kind::kSize:
        return FormulaOf(*heap_, sizes_->ValueOf(argument.size));
      case sir::Argument::Kind::kList:
        return OfCall(helpers::formulas::kListOf, argument.items);
      case sir::Argument::Kind::kTuple:
        return OfCall(helpers::formulas::kTupleOf, argument.items);
      case sir::Argument::Kind::kSlice:
        return OfCall("slice", argument.items);
    }
    return nullptr;
  }

  Heap* heap_;
  const sir::Builder* builder_;
  Sizes* sizes_;
  std::vector<const sir::Op*> makers_;
  std::vector<bool> is_written_;
  bool uses_amp_ = false;
  int op_count_ = 0;
  absl::flat_hash_map<sir::ValueId, FormulaPtr> formulas_;
};

bool IsFewFloats(const sir::TensorMeta& meta) {
  return sir::IsFloat(meta.dtype) && meta.stop_gradient && sir::AreConstants(meta.shape) &&
         sir::ElementCount(meta.shape).hint() <= ops::kMostContents;
}

}  // namespace

bool WritesToInput(const sir::Builder& builder, absl::FunctionRef<bool(sir::DType)> is_of_kind) {
  const auto is_outside = [&](sir::ValueId written) {
    return is_of_kind(builder.meta(written).dtype) &&
           std::ranges::any_of(builder.aliases().OwnersOf(written),
                               [&](sir::ValueId owner) { return builder.is_input(owner); });
  };
  return std::ranges::any_of(
      builder.ops(), [&](const sir::Op& op) { return std::ranges::any_of(op.writes, is_outside); });
}

bool HasLearned(const sir::Builder& builder, const sir::Shape& sizes) {
  return std::ranges::any_of(sizes, [&](const sir::Size& size) { return builder.IsLearned(size); });
}

FormulaPtr FormulaOfTensor(Heap& heap, const sir::Builder& builder, Sizes& sizes,
                           sir::ValueId tensor) {
  return Slicer(heap, builder, sizes).OfValue(tensor);
}

FormulaPtr FormulaOfIndices(Heap& heap, const sir::Builder& builder, Sizes& sizes,
                            const absl::flat_hash_map<sir::ValueId, Value>& objects,
                            sir::ValueId tensor) {
  Slicer slicer(heap, builder, sizes);
  const bool takes_floats = !WritesToInput(builder, sir::IsFloat);
  for (const auto& [value, object] : objects) {
    const sir::TensorMeta& meta = builder.meta(value);
    if (object->source && (sir::IsInteger(meta.dtype) || (takes_floats && IsFewFloats(meta))))
      slicer.Admit(value, *object->source);
  }
  return slicer.OfValue(tensor);
}

}  // namespace sotd::simulator

#include "translator/simulator/tensors/sizes.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/tensors/after_break.h"

namespace sotd::simulator {
namespace {

using Kind = sir::Size::Kind;

// The parts of READ_META.
enum MetaPart : uint8_t { kDType, kShape, kStrides, kStopGradient, kPlace, kIsFrozen };

constexpr std::pair<Kind, const char*> kArithmetic[] = {{Kind::kAdd, "_operator.add"},
                                                        {Kind::kSubtract, "_operator.sub"},
                                                        {Kind::kMultiply, "_operator.mul"},
                                                        {Kind::kFloorDivide, "_operator.floordiv"}};

// A longer chain of arithmetic is left to the guards, and enters the graph as one input.
constexpr int kDeepestArithmetic = 64;

bool IsInt64(Heap& heap, Value value) {
  const Symbol* symbol = heap.As<Symbol>(value);
  const Constant* constant = symbol != nullptr ? &symbol->hint : heap.As<Constant>(value);
  return constant != nullptr && constant->Is<int64_t>() && heap.Open(value)->type == nullptr;
}

std::vector<int> InnermostFirst(const std::vector<int64_t>& strides) {
  std::vector<int> axes(strides.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return std::abs(strides[axis]); });
  return axes;
}

}  // namespace

sir::ValueId Sizes::InputFor(Value symbol) {
  symbol = heap_->Open(symbol);
  const auto [entry, is_new] = inputs_.try_emplace(symbol->source->node);
  if (is_new) {
    entry->second = builder_->AddScalarInput(heap_->As<Symbol>(symbol)->hint);
    symbols_[entry->second] = symbol;
  }
  return entry->second;
}

sir::Size Sizes::SizeOf(Value integer) {
  integer = heap_->Open(integer);
  if (const auto* learned = heap_->As<LearnedInt>(integer)) return learned->size;
  const Symbol* symbol = heap_->As<Symbol>(integer);
  if (symbol == nullptr) return IntOf(*heap_, integer);
  const uint32_t node = integer->source->node;
  if (const auto known = sizes_.find(node); known != sizes_.end()) return known->second;

  std::optional<sir::Size> size;
  if (symbol->arguments.size() == 2 && depth_ < kDeepestArithmetic &&
      std::ranges::all_of(symbol->arguments, [&](Value part) { return IsInt64(*heap_, part); })) {
    const Nesting nesting(depth_);
    const std::string& callee = heap_->NameOf(symbol->callee);
    const auto* const known =
        std::ranges::find(kArithmetic, callee, &std::pair<Kind, const char*>::second);
    if (known != std::end(kArithmetic) || callee == "_operator.mod") {
      const sir::Size left = SizeOf(symbol->arguments[0]);
      const sir::Size right = SizeOf(symbol->arguments[1]);
      size = known == std::end(kArithmetic) ? left % right
                                            : sir::Size::Combine(known->first, left, right);
    }
  }
  const int64_t hint = *symbol->hint.As<int64_t>();
  if (!size || !size->is_exact() || size->hint() != hint)
    size = sir::Size::Symbol(InputFor(integer), hint);
  return sizes_[node] = *size;
}

Value Sizes::Materialize(const sir::Size& size) {
  if (size.is_constant()) return heap_->Int(size.hint());
  if (size.kind() == Kind::kSymbol) return SymbolOf(size.symbol());
  if (const auto known = values_.find(size); known != values_.end()) return known->second;
  if (size.kind() == Kind::kAdd || size.kind() == Kind::kSubtract) {
    return values_[size] = MaterializeSum(size);
  }
  const char* callee =
      std::ranges::find(kArithmetic, size.kind(), &std::pair<Kind, const char*>::first)->second;
  const Value left = Materialize(size.left());
  return values_[size] = Fold(*heap_, callee, {left, Materialize(size.right())});
}

// A loop and not recursion: the length of a concatenation may be a sum of thousands of terms.
Value Sizes::MaterializeSum(const sir::Size& sum) {
  const std::vector<sir::Size::Term> terms = sum.terms();
  Value value = Materialize(sir::Size::Sum({terms[0]}));
  for (const sir::Size::Term& term : std::span(terms).subspan(1)) {
    const Value next = Materialize(sir::Size::Sum({{std::abs(term.coefficient), term.factors}}));
    value = Fold(*heap_, term.coefficient < 0 ? "_operator.sub" : "_operator.add", {value, next});
  }
  sizes_.try_emplace(value->source->node, sum);
  return value;
}

Value Sizes::ValueOf(const sir::Size& size) {
  const sir::Size simple = builder_->assumptions().Simplify(size);
  return builder_->IsLearned(simple) ? heap_->New(heap_->Named("int"), LearnedInt{simple})
                                     : Materialize(simple);
}

Values Sizes::ValuesOf(const sir::Shape& sizes) {
  Values values;
  for (const sir::Size& size : sizes) values.push_back(ValueOf(size));
  return values;
}

std::optional<sir::Size> Sizes::AsTensorSize(Value value) {
  if (!IsInt64(*heap_, value)) return std::nullopt;
  const sir::Size size = SizeOf(value);
  bool is_of_tensors = true;
  size.ForEachSymbol([&](const sir::Size& each) {
    is_of_tensors &= of_tensors_.contains(SymbolOf(each.symbol())->source->node);
  });
  return is_of_tensors ? std::optional(size) : std::nullopt;
}

std::optional<std::pair<sir::Size, sir::Size>> Sizes::AsLearnedPair(Value left, Value right) {
  const auto is_learned = [&](Value value) { return heap_->As<LearnedInt>(value) != nullptr; };
  const auto is_int = [&](Value value) { return is_learned(value) || IsInt64(*heap_, value); };
  if ((!is_learned(left) && !is_learned(right)) || !is_int(left) || !is_int(right))
    return std::nullopt;
  const sir::Size first = SizeOf(left);
  return std::pair(first, SizeOf(right));
}

std::optional<bool> Sizes::Certainly(const sir::Size& size, bool asks_negative) const {
  using enum sir::Assumptions::Relation;
  const sir::Assumptions& assumed = builder_->assumptions();
  const sir::Size simple = assumed.Simplify(size);
  sir::Assumptions certain;  // Unlike the builder's, these let a learned size be zero.
  simple.ForEachSymbol([&](const sir::Size& symbol) {
    certain.AtLeast(symbol, builder_->IsLearned(symbol) ? 0 : assumed.RangeOf(symbol).least);
  });
  return certain.Settled(simple, asks_negative ? kLess : kEqual, 0);
}

bool Sizes::GuessIfZero(const sir::Size& size) {
  if (size.hint() != 0) {
    builder_->Require((size.hint() > 0 ? size : 0 - size) - 1);
    return false;
  }
  builder_->assumptions().Equal(size, 0);
  GuardAssumptions();
  return true;
}

void Sizes::GuardAssumptions() {
  const std::vector<sir::Assumptions::Item>& items = builder_->assumptions().items();
  if (!builder_->CheckLearned(guarded_assumptions_).ok())
    Refuse(Reason::kShapeFromData, "a size that depends on data would have to be constant");
  for (; guarded_assumptions_ < items.size(); ++guarded_assumptions_) {
    const sir::Assumptions::Item& item = items[guarded_assumptions_];
    if (builder_->IsLearned(item.left) || builder_->IsLearned(item.right)) continue;
    const char* test =
        item.relation == sir::Assumptions::Relation::kEqual ? "_operator.eq" : "_operator.lt";
    const Value left = Materialize(item.left);
    heap_->ConstantOf(Fold(*heap_, test, {left, Materialize(item.right)}));
  }
}

Fact Sizes::Item(Fact tuple, int index) {
  return *Present(
              heap_->FromFact(heap_->facts().Follow(Read::kItem, {tuple}, Constant::Int(index))))
              ->source;
}

// Whether the axis should be a symbol. A change in a parameter's size does not make it one (its
// type is a subclass of Tensor), since kernels gain the most from constant sizes of weights.
bool Sizes::Varies(Value tensor, Fact meta, int axis, int64_t size) const {
  Facts& facts = heap_->facts();
  const Handle handle = tensor->source->handle;
  return std::ranges::count(facts.unguarded().VaryingAxesOf(handle), axis) > 0 ||
         VariesAfterBreak(facts.unguarded(), handle, axis, size) ||
         (heap_->TypeNameOf(tensor) == "Tensor" &&
          facts.history().HasVaried(facts.PathOf(meta, {kShape, axis}), Constant::Int(size)));
}

// Whether a stride varies that does not follow from the sizes, as in the last column of a matrix
// that grows.
bool Sizes::HasVaryingGap(Value tensor, Fact fact, const sir::TensorMeta& meta) const {
  Facts& facts = heap_->facts();
  const std::vector<int64_t> today = sir::Hints(*meta.strides);
  sir::Size dense = 1;
  for (const int axis : InnermostFirst(today)) {
    if (today[axis] == 0) continue;
    if (dense != std::abs(today[axis]) && heap_->TypeNameOf(tensor) == "Tensor" &&
        facts.history().HasVaried(facts.PathOf(fact, {kStrides, axis}),
                                  Constant::Int(today[axis]))) {
      return true;
    }
    dense = std::abs(today[axis]) * meta.shape[axis];
  }
  return false;
}

void Sizes::RequireEqual(Fact fact, const sir::Size& size) {
  if (size.is_constant()) {
    heap_->facts().Specialize(fact);
    return;
  }
  Facts& facts = heap_->facts();
  facts.NoteSymbol(fact);
  facts.Holds(Read::kCall,
              {facts.Literal(Constant::Name("_operator.eq")), fact, *Materialize(size)->source});
}

// Sizes that have been equal in every call so far share a symbol.
sir::Size Sizes::SizeOfAxis(Fact fact) {
  Facts& facts = heap_->facts();
  const Path path = facts.PathOf(fact);
  const Constant* today = facts.unguarded().ConstantOf(fact.handle);
  for (const Axis& axis : axes_) {
    if (today != nullptr && *today == Constant::Int(axis.size.hint()) &&
        facts.history().MovedTogether(axis.path, path)) {
      RequireEqual(fact, axis.size);
      return axis.size;
    }
  }
  facts.NoteSymbol(fact);
  const Value symbol = heap_->NewSymbol(fact);
  heap_->ConstantOf(Fold(*heap_, "_operator.gt", {symbol, heap_->Int(0)}));
  const sir::Size size = SizeOf(symbol);
  builder_->assumptions().AtLeast(size, 1);
  of_tensors_.insert(fact.node);
  return axes_.emplace_back(Axis{path, size}).size;
}

// Where the tensor is dense, in any order of its axes, its strides are products of its sizes.
void Sizes::ReadStrides(Fact strides, sir::TensorMeta& meta) {
  const std::vector<int64_t> today = sir::Hints(*meta.strides);
  Facts& facts = heap_->facts();
  sir::Size dense = 1;
  for (const int axis : InnermostFirst(today)) {
    const Fact fact = Item(strides, axis);
    const int64_t sign = today[axis] < 0 ? -1 : 1;
    sir::Size step = std::abs(today[axis]);
    if (dense.hint() == step.hint()) {
      step = dense;
    } else if (step != 0 &&
               facts.history().HasVaried(facts.PathOf(fact), Constant::Int(today[axis]))) {
      // Symbols are positive.
      step = SizeOfAxis(
          sign > 0 ? fact : *Fold(*heap_, "_operator.neg", {heap_->NewSymbol(fact)})->source);
    }
    RequireEqual(fact, (*meta.strides)[axis] = step * sign);
    if (step != 0) dense = step * meta.shape[axis];
  }
}

sir::ValueId Sizes::AddTensorInput(Value tensor) {
  Facts& facts = heap_->facts();
  const std::optional<Fact> fact = facts.Follow(Read::kMeta, {*tensor->source});
  const Constant* today = fact ? facts.unguarded().ConstantOf(fact->handle) : nullptr;
  if (today == nullptr)
    Refuse(Reason::kUnsupportedOp, "a tensor that is sparse, distributed or uninitialised");
  absl::StatusOr<sir::TensorMeta> meta = sir::TensorMeta::FromConstant(*today);
  if (!meta.ok()) Refuse(Reason::kUnsupportedOp, std::string(meta.status().message()));
  const bool is_frozen = today->As<Constant::Tuple>()->items[kIsFrozen] == Constant::Bool(true);

  std::vector<bool> varies;
  for (const sir::Size& size : meta->shape)
    varies.push_back(Varies(tensor, *fact, static_cast<int>(varies.size()), size.hint()));
  // An empty tensor is a case of its own in most ops.
  if (sir::ElementCount(meta->shape).hint() == 0 || !meta->strides ||
      (std::ranges::count(varies, true) == 0 && !HasVaryingGap(tensor, *fact, *meta))) {
    facts.Specialize(*fact);
    return builder_->AddTensorInput(*std::move(meta), is_frozen);
  }

  for (const int part : {kDType, kStopGradient, kPlace, kIsFrozen})
    facts.Specialize(Item(*fact, part));
  const Fact shape = Item(*fact, kShape);
  if (const std::optional<Fact> rank = facts.Follow(Read::kLength, {shape}))
    facts.Specialize(*rank);
  for (int axis = 0; axis < meta->rank(); ++axis) {
    const Fact size = Item(shape, axis);
    if (varies[axis]) {
      meta->shape[axis] = SizeOfAxis(size);
    } else {
      facts.Specialize(size);
    }
  }
  if (meta->is_sparse()) {
    facts.Specialize(Item(*fact, kStrides));
    meta->strides = sir::ContiguousStrides(meta->shape);
  } else {
    ReadStrides(Item(*fact, kStrides), *meta);
  }
  return builder_->AddTensorInput(*std::move(meta), is_frozen);
}

}  // namespace sotd::simulator

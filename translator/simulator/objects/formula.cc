#include "translator/simulator/objects/formula.h"

#include <algorithm>
#include <array>

#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"

namespace sotd::simulator {
namespace {

constexpr int kDeepestFormula = 100;

// Numbers the parts of a formula so that each comes after its arguments.
class Flattener {
 public:
  explicit Flattener(Heap& heap) : heap_(&heap) {}

  int64_t Add(const Formula& formula) {
    if (const auto known = numbers_.find(&formula); known != numbers_.end()) return known->second;
    heap_->Spend(1);
    std::vector<Constant> step;
    if (formula.kind == Formula::Kind::kInput) {
      inputs_.push_back(formula.input);
    } else {
      step.push_back(formula.constant);
    }
    if (formula.kind == Formula::Kind::kCall) {
      std::vector<Constant> arguments;
      std::vector<Constant> keywords;
      for (const FormulaPtr& part : formula.arguments)
        arguments.push_back(Constant::Int(Add(*part)));
      for (const std::string& name : formula.keywords) keywords.push_back(Constant::Text(name));
      step.push_back(Constant::TupleOf(std::move(arguments)));
      step.push_back(Constant::TupleOf(std::move(keywords)));
    }
    steps_.push_back(Constant::TupleOf(std::move(step)));
    return numbers_[&formula] = std::ssize(steps_) - 1;
  }

  FlatFormula Finish() && { return {Constant::TupleOf(std::move(steps_)), std::move(inputs_)}; }

 private:
  Heap* heap_;
  std::vector<Constant> steps_;
  std::vector<Fact> inputs_;
  absl::flat_hash_map<const Formula*, int64_t> numbers_;
};

// A part of the worker's answer. It is guarded unless the formula is made of constants.
class Outcome {
 public:
  Outcome(Heap& heap, Fact fact, bool is_guarded)
      : heap_(&heap), fact_(fact), is_guarded_(is_guarded) {}

  const Fact& fact() const { return fact_; }
  bool is_guarded() const { return is_guarded_; }
  const Constant* Peek() const { return heap_->facts().unguarded().ConstantOf(fact_.handle); }
  const Constant* Specialize() const {
    return is_guarded_ && Peek() != nullptr ? &heap_->facts().Specialize(fact_) : Peek();
  }

  Outcome Follow(Read read, const Constant& key = {}) const { return Find(read, {fact_}, key); }
  Outcome Item(int64_t index) const { return Follow(Read::kItem, Constant::Int(index)); }
  Outcome Apply(const std::string& callee) const {
    const Constant name = Constant::Name(callee);
    Facts& facts = heap_->facts();
    const Fact function =
        is_guarded_ ? facts.Literal(name) : Fact{0, facts.unguarded().Intern(name)};
    return Find(Read::kCall, {function, fact_}, {});
  }

 private:
  Outcome Find(Read read, const Operands& operands, const Constant& key) const {
    Knowledge& knowledge = heap_->facts().unguarded();
    Handles handles;
    for (const Fact operand : operands) handles.push_back(operand.handle);
    const Fact found =
        is_guarded_ ? heap_->facts().Follow(read, operands, key).value_or(Fact{})
                    : Fact{0, knowledge.Find(read, handles, KeyHandle(knowledge, read, key))};
    if (found.handle == kNothing) Refuse(Reason::kNativeCall, "a result that cannot be read");
    return {*heap_, found, is_guarded_};
  }

  Heap* heap_;
  Fact fact_;
  bool is_guarded_;
};

Fact CallInGuards(Heap& heap, const std::string& callee, const FormulaPtr& formula) {
  Facts& facts = heap.facts();
  const FlatFormula flat = Flatten(heap, formula);
  Operands operands = {facts.Literal(Constant::Name(callee)), facts.Literal(flat.steps)};
  operands.insert(operands.end(), flat.inputs.begin(), flat.inputs.end());
  return facts.Follow(Read::kCall, operands).value_or(Fact{});
}

// The pair of the result, and whether it shares memory with an argument.
Outcome AskWorker(Heap& heap, const FormulaPtr& formula) {
  const std::string callee = helpers::formulas::kEvaluate;
  Fact answer;
  if (formula->has_inputs) {
    answer = CallInGuards(heap, callee, formula);
  } else {
    // The result becomes a constant, and another release of NumPy may compute another.
    heap.Open(Query(heap, helpers::formulas::kNumpyVersion, {}));
    Knowledge& knowledge = heap.facts().unguarded();
    answer.handle = knowledge.Find(Read::kCall, {knowledge.Intern(Constant::Name(callee)),
                                                 knowledge.Intern(Flatten(heap, formula).steps)});
  }
  if (answer.handle == kNothing) Refuse(Reason::kRaises, formula->constant.ToString());
  return {heap, answer, formula->has_inputs};
}

Value AdoptScalar(Heap& heap, const Outcome& outcome, bool varies) {
  const Constant* constant = outcome.Peek();
  if (constant == nullptr) Refuse(Reason::kNativeCall, "a result that is no constant");
  if (!outcome.is_guarded()) return heap.Make(*constant);
  const bool is_number = constant->Is<int64_t>() || constant->Is<double>();
  return varies && is_number ? heap.NewSymbol(outcome.fact()) : heap.FromFact(outcome.fact());
}

// `shared` is the memory that arrays in the result are views of, or null.
Value AdoptResult(Heap& heap, const Outcome& outcome, const FormulaPtr& formula,
                  const std::shared_ptr<Computed::Memory>& shared) {
  heap.Spend(1);
  if (outcome.Peek() != nullptr) return AdoptScalar(heap, outcome, formula->varies);
  const Constant* type_name = outcome.Follow(Read::kType).Specialize();
  const Value type = type_name == nullptr ? heap.None() : heap.Make(*type_name);
  const std::string& name = heap.NameOf(type);

  if (IsNumpyScalar(name)) {
    return heap.New(
        type, Wrapped{AdoptScalar(heap, outcome.Apply("numpy.generic.item"), formula->varies)});
  }
  if (name == "list" || name == "tuple") {
    heap.facts().unguarded().ListingOf(outcome.fact().handle);
    const Constant* length = outcome.Follow(Read::kLength).Specialize();
    const int64_t count = IntOf(heap, length == nullptr ? heap.None() : heap.Make(*length));
    Values items;
    for (int64_t i = 0; i < count; ++i) {
      const FormulaPtr item =
          Formula::Call("_operator.getitem", {formula, Formula::Of(Constant::Int(i))});
      items.push_back(AdoptResult(heap, outcome.Item(i), item, shared));
    }
    return name == "list" ? heap.List(std::move(items)) : heap.Tuple(std::move(items));
  }
  if (!IsComputable(name)) Refuse(Reason::kNativeCall, formula->constant.ToString());
  const auto memory = shared == nullptr ? std::make_shared<Computed::Memory>() : shared;
  return heap.New(
      type, Computed{.formula = formula,
                     .fact = outcome.is_guarded() ? std::optional(outcome.fact()) : std::nullopt,
                     .memory = memory,
                     .writes_seen = memory->writes,
                     .is_view = shared != nullptr});
}

std::shared_ptr<Computed::Memory> MemoryOfOnlyArray(Heap& heap, const Values& operands) {
  std::shared_ptr<Computed::Memory> memory;
  for (const Value operand : operands) {
    if (heap.TypeNameOf(operand) != "numpy.ndarray") continue;
    if (memory != nullptr) Refuse(Reason::kNativeArray, "a view of one of several arrays");
    const Computed* made = heap.As<Computed>(operand);
    memory = made != nullptr ? made->memory : std::make_shared<Computed::Memory>();
  }
  if (memory == nullptr) Refuse(Reason::kNativeArray, "a view of an array in a list");
  return memory;
}

FormulaPtr FormulaWithin(Heap& heap, Value value, int& depth);

FormulaPtr CallOn(Heap& heap, const std::string& callee, const Values& arguments,
                  const std::vector<std::string>& keywords, int& depth) {
  std::vector<FormulaPtr> parts;
  for (const Value argument : arguments) {
    if (parts.emplace_back(FormulaWithin(heap, argument, depth)) == nullptr) return nullptr;
  }
  return Formula::Call(callee, std::move(parts), keywords);
}

FormulaPtr FormulaWithin(Heap& heap, Value value, int& depth) {
  const Nesting nesting(depth, 32);
  heap.Spend(1);
  value = heap.Open(value);
  if (heap.As<Symbol>(value) != nullptr) return Formula::Input(*value->source, true);
  if (value->type == nullptr) return Formula::Of(*heap.ConstantOf(value));
  if (const Computed* made = heap.As<Computed>(value)) {
    if (made->writes_seen != made->memory->writes) {
      Refuse(Reason::kNativeArray, "an array that was written through another");
    }
    return made->fact ? Formula::Input(*made->fact, made->formula->varies) : made->formula;
  }
  const std::string& type = heap.NameOf(value->type);
  if (const Wrapped* wrapped = heap.As<Wrapped>(value)) {
    return IsNumpyScalar(type) ? CallOn(heap, type, {wrapped->number}, {}, depth) : nullptr;
  }
  if (value->source && IsComputable(type)) return Formula::Input(*value->source, false);
  if (type == "list" || type == "core.Size" || type == "tuple") {
    return CallOn(heap, type == "tuple" ? helpers::formulas::kTupleOf : helpers::formulas::kListOf,
                  Values(ItemsOf(heap, value)), {}, depth);
  }
  if (type != "slice" && type != "range") return nullptr;
  Values bounds;
  for (const char* bound : {".start", ".stop", ".step"})
    bounds.push_back(heap.GetField(value, type + bound));
  return CallOn(heap, type, bounds, {}, depth);
}

}  // namespace

FormulaPtr Formula::Of(Constant constant) {
  return std::make_shared<Formula>(Formula{.constant = std::move(constant)});
}

FormulaPtr Formula::Input(Fact fact, bool varies) {
  return std::make_shared<Formula>(
      Formula{.kind = Kind::kInput, .input = fact, .has_inputs = true, .varies = varies});
}

FormulaPtr Formula::Call(const std::string& callee, std::vector<FormulaPtr> arguments,
                         std::vector<std::string> keywords) {
  Formula call = {.kind = Kind::kCall,
                  .constant = Constant::Name(callee),
                  .arguments = std::move(arguments),
                  .keywords = std::move(keywords)};
  for (const FormulaPtr& argument : call.arguments) {
    call.depth = std::max(call.depth, argument->depth + 1);
    call.has_inputs |= argument->has_inputs;
    call.varies |= argument->varies;
  }
  if (call.depth > kDeepestFormula) Refuse(Reason::kNativeCall, "a long chain of native calls");
  return std::make_shared<Formula>(std::move(call));
}

FlatFormula Flatten(Heap& heap, const FormulaPtr& formula) {
  Flattener writer(heap);
  writer.Add(*formula);
  return std::move(writer).Finish();
}

bool IsComputable(std::string_view type) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"numpy.ndarray", "numpy.finfo", "numpy.iinfo", "core.finfo",
                                       "core.iinfo", "re.Pattern", "re.Match"});
  return std::ranges::find(kTypes, type) != kTypes.end();
}

FormulaPtr FormulaOf(Heap& heap, Value value) {
  int depth = 0;
  return FormulaWithin(heap, value, depth);
}

Value Compute(Heap& heap, const FormulaPtr& formula, const Values& operands) {
  const Outcome answer = AskWorker(heap, formula);
  const Constant* is_view = answer.Item(1).Specialize();
  const bool shares = is_view == nullptr || *is_view != Constant::Bool(false);
  return AdoptResult(heap, answer.Item(0), formula,
                     shares ? MemoryOfOnlyArray(heap, operands) : nullptr);
}

Value Build(Heap& heap, const FormulaPtr& formula) {
  const Fact built = CallInGuards(heap, helpers::formulas::kBuild, formula);
  if (built.handle == kNothing) Refuse(Reason::kRaises, formula->constant.ToString());
  return heap.FromFact(built);
}

Value ComputeCall(Heap& heap, const std::string& callee, const Values& arguments,
                  const std::vector<std::string>& keywords) {
  int depth = 0;
  const FormulaPtr formula = CallOn(heap, callee, arguments, keywords, depth);
  return formula == nullptr ? nullptr : Compute(heap, formula, arguments);
}

void ComputeWrite(Heap& heap, const std::string& method, const Values& arguments) {
  Computed* array = heap.As<Computed>(arguments.at(0));
  Values all = arguments;
  all.insert(all.begin(), heap.Named(method));
  const Value written = array == nullptr || array->is_view
                            ? nullptr
                            : ComputeCall(heap, helpers::formulas::kWritten, all);
  if (written == nullptr || heap.As<Computed>(written) == nullptr)
    Refuse(Reason::kNativeCall, method);
  array->formula = heap.As<Computed>(written)->formula;
  array->fact = heap.As<Computed>(written)->fact;
  array->writes_seen = ++array->memory->writes;
  heap.NoteChange();
}

}  // namespace sotd::simulator

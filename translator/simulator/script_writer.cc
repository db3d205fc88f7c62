#include "translator/simulator/script_writer.h"

#include <algorithm>
#include <array>

#include "translator/simulator/natives/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/generators.h"
#include "translator/simulator/suspension.h"

namespace sotd::simulator {
namespace {

Operand Literal(Constant constant) { return {.constant = std::move(constant)}; }

// A function gets its first fields when it is made, in this order.
constexpr auto kFunctionParts = std::to_array<std::string_view>(
    {"function.__code__", "function.__globals__", "function.__name__", "function.__defaults__",
     "function.__closure__"});

}  // namespace

Operand ScriptWriter::Add(Statement statement) {
  m_->Spend(1);
  script_.statements.push_back(std::move(statement));
  return {Operand::Kind::kStatement, static_cast<int>(script_.statements.size()) - 1};
}

Operand ScriptWriter::Call(const std::string& callee, std::vector<Operand> arguments,
                           std::vector<std::string> keywords) {
  arguments.insert(arguments.begin(), Literal(Constant::Name(callee)));
  return Add({Statement::Kind::kCall, std::move(arguments), std::move(keywords)});
}

Operand ScriptWriter::List(std::vector<Operand> items) {
  return Add({Statement::Kind::kList, std::move(items)});
}

Operand ScriptWriter::Tuple(const Values& items) {
  return Add({Statement::Kind::kTuple, RebuildAll(items)});
}

Operand ScriptWriter::Run(const Recipe& recipe) {
  return Call(recipe.callee, RebuildAll(recipe.arguments), recipe.keywords);
}

Operand ScriptWriter::FromFact(Fact fact) {
  const auto [entry, is_new] = fact_indices_.try_emplace(fact.node, script_.facts.size());
  if (is_new) script_.facts.push_back(fact.node);
  return {Operand::Kind::kFact, entry->second};
}

std::vector<Operand> ScriptWriter::RebuildAll(const Values& values) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const Value value : values) operands.push_back(Rebuild(value));
  return operands;
}

void ScriptWriter::RefuseLive(Value value) {
  throw Interrupt{Reason::kLiveObject, DescribeType(*m_, value), value->born};
}

void ScriptWriter::WriteEffects() {
  for (const auto& [object, moment] : m_->read_by_effects()) {
    if (object->is_written)
      throw Interrupt{Reason::kNativeCall, "logging whose settings change", moment};
  }
  ++unfinished_containers_;
  for (const Value object : m_->written()) WriteContents(object);
  --unfinished_containers_;
  for (const Recipe& effect : m_->effects()) Run(effect);
}

Operand ScriptWriter::Rebuild(Value value) {
  if (value == nullptr) Refuse(Reason::kUnsupportedCode, "a NULL is used as a value");
  if (const auto known = rebuilt_.find(value); known != rebuilt_.end()) return known->second;
  if (const auto* symbol = std::get_if<Symbol>(&value->storage)) {
    return OwnCopy(value, symbol->hint, FromFact(*value->source));
  }
  if (value->source) return FromFact(*value->source);
  if (m_->Open(value)->type == nullptr) {
    const Constant& constant = std::get<Constant>(value->storage);
    return OwnCopy(value, constant, Literal(constant));
  }
  if (std::holds_alternative<Code>(value->storage)) return FromFact(*m_->Locate(value));

  const Nesting nesting(depth_);
  if (const Table* table = m_->AsTable(value); table != nullptr && table->owner != nullptr) {
    const Operand owner = Rebuild(table->owner);
    if (rebuilt_.contains(value)) return rebuilt_[value];
    return rebuilt_[value] = Call("sotd._native.instance_dict", {owner});
  }
  // An immutable object cannot be made if it is among its own parts.
  if (!being_created_.insert(value).second) RefuseLive(value);
  const Operand operand = Create(value);
  rebuilt_[value] = operand;
  if (value->type == m_->Named("cell")) {
    unfilled_cells_.push_back(value);  // Later, since a function is often in its own closure.
  } else {
    ++unfinished_containers_;
    WriteContents(value);
    --unfinished_containers_;
  }
  return operand;
}

// Equal literals are one object in the script, and so are equal calls in the guards. Two numbers
// that were computed apart must stay two, for `is` to tell.
Operand ScriptWriter::OwnCopy(Value value, const Constant& number, Operand shared) {
  const bool is_real = number.Is<double>();
  if (!is_real && !number.Is<int64_t>() && !number.Is<Constant::BigInt>()) return shared;
  const std::string key = value->source ? std::to_string(value->source->node) : number.Key();
  if (shared_numbers_.insert(key).second) return rebuilt_[value] = shared;
  const Operand one = Literal(is_real ? Constant::Float(1) : Constant::Int(1));
  return rebuilt_[value] = Call("_operator.mul", {std::move(shared), one});
}

Operand ScriptWriter::RebuildPending(Value value) {
  // Unlike the real thing, a Python method object lets the next simulation see what it binds.
  if (value->source || !IsBoundMethod(*m_, value)) return Rebuild(value);
  return Run({"method", {value->fields.at(0).value, value->fields.at(1).value}});
}

Operand ScriptWriter::Create(Value value) {
  if (std::holds_alternative<Tensor>(value->storage)) {
    graph_outputs_.push_back(value);
    return {Operand::Kind::kGraphOutput, static_cast<int>(graph_outputs_.size()) - 1};
  }
  if (const auto* iterator = std::get_if<Iterator>(&value->storage)) {
    // An iterator can take its place only in a container that has all its items.
    if (!iterator->recipe || unfinished_containers_ > 0) RefuseLive(value);
    Recipe recipe;
    try {
      recipe = iterator->recipe();
    } catch (const Interrupt&) {
      RefuseLive(value);
    }
    return Run(recipe);
  }
  if (const auto* generator = std::get_if<Generator>(&value->storage)) {
    if (!CanPause(*m_, *generator)) RefuseLive(value);
    return Pause(*m_, *generator, *this);
  }
  if (const auto* made = std::get_if<Computed>(&value->storage))
    return CreateComputed(value, *made);
  if (const auto* made = std::get_if<Class>(&value->storage)) {
    return Run(
        {"type", {m_->GetField(value, "type.__name__"), m_->Tuple({made->base}), m_->Dict()}});
  }
  if (const auto* wrapped = std::get_if<Wrapped>(&value->storage)) {
    const std::string& type = m_->NameOf(value->type);
    return Run(IsNumpyScalar(type) ? Recipe{type, {wrapped->number}}
                                   : Recipe{"int.__new__", {value->type, wrapped->number}});
  }
  const std::string& type = m_->NameOf(value->type);
  if (type == "tuple") return Tuple(ItemsOf(*m_, value));
  if (type == "list") return List({});
  if (const std::optional<Recipe> recipe = RecipeOfRecord(value)) return Run(*recipe);
  return CreateInstance(value);
}

// Each is worked out by itself, so no two that share memory can be.
Operand ScriptWriter::CreateComputed(Value value, const Computed& made) {
  if (made.writes_seen != made.memory->writes || (made.is_view && made.fact) ||
      std::exchange(made.memory->is_rebuilt, true))
    RefuseLive(value);
  Steps steps = StepsOf(*m_, made.formula);
  std::vector<Operand> arguments = {Literal(std::move(steps.steps))};
  for (const Fact input : steps.inputs) arguments.push_back(FromFact(input));
  return Call("sotd._runtime.formulas.build", std::move(arguments));
}

std::optional<Recipe> ScriptWriter::RecipeOfRecord(Value value) {
  const std::string& type = m_->NameOf(value->type);
  Values fields;
  for (const Field& field : value->fields) fields.push_back(field.value);
  if (type == "cell") return Recipe{type};
  constexpr auto kMadeOfFields = std::to_array<std::string_view>(
      {"slice", "range", "method", "property", "staticmethod", "classmethod", "mappingproxy"});
  if (IsOneOf(type, kMadeOfFields)) return Recipe{type, fields};
  if (type == "collections.deque") return Recipe{type, fields, {"maxlen"}};
  if (type == "super") return Recipe{type, {fields.at(0), fields.at(1)}};
  if (type == "functools.partial") return Recipe{"sotd._runtime.scripts.partial", fields};
  if (type.starts_with("operator.")) return Recipe{type, ItemsOf(*m_, fields.at(0))};
  if (IsBoundMethod(*m_, value)) return Recipe{"sotd._runtime.scripts.bind", fields};
  if (type.starts_with("dict_") || type.starts_with("odict_")) {
    return Recipe{m_->NameOf(value->fields.at(0).descriptor), fields};
  }
  if (type != "function") return std::nullopt;
  Recipe recipe = {type};
  for (const std::string_view part : kFunctionParts) {
    recipe.arguments.push_back(m_->GetField(value, part));
  }
  return recipe;
}

Operand ScriptWriter::CreateInstance(Value value) {
  const std::string& type = m_->NameOf(value->type);
  const bool is_exception = IsSubtype(*m_, value->type, m_->Named("BaseException"));
  if (type == "traceback" || (is_exception && WasRaised(*m_, value))) {
    RefuseLive(value);
  }
  const std::string& allocator = AllocatorOf(*m_, value->type);
  std::vector<Operand> arguments = {Rebuild(value->type)};
  if (const auto* constant = std::get_if<Constant>(&value->storage)) {
    arguments.push_back(Literal(*constant));
  } else if (allocator == "tuple.__new__") {
    arguments.push_back(Tuple(ItemsOf(*m_, value)));
  } else if (allocator == "frozenset.__new__") {
    Values members;
    for (const auto& entry : EntriesOf(*m_, value)) members.push_back(entry.first);
    arguments.push_back(Tuple(members));
  }
  return Call(allocator, std::move(arguments));
}

void ScriptWriter::WriteContents(Value value) {
  if (const auto* loop = std::get_if<Iterator>(&value->storage); loop != nullptr && value->source)
    Run(loop->recipe());
  if (const auto* list = std::get_if<Sequence>(&value->storage);
      list != nullptr && list->is_mutable) {
    WriteItems(value, *list);
  }
  if (const Table* table = m_->AsTable(value); table != nullptr && !IsA(*m_, value, "frozenset")) {
    WriteEntries(value, *table);
  }
  WriteFields(value);
  if (!value->source && value->dict != nullptr) WriteContents(value->dict);
}

void ScriptWriter::WriteItems(Value value, const Sequence& list) {
  const bool replaces = value->source && list.is_rewritten;
  const Values items(list.items.begin() + static_cast<ptrdiff_t>(replaces ? 0 : list.original_size),
                     list.items.end());
  const std::string type = list.is_deque ? "collections.deque" : "list";
  if (replaces) Call(type + ".clear", {Rebuild(value)});
  if (!items.empty()) Call(type + ".extend", {Rebuild(value), Tuple(items)});
}

void ScriptWriter::WriteEntries(Value value, const Table& table) {
  const bool is_class = table.owner != nullptr && IsA(*m_, table.owner, "type");
  const std::string type = NativeTypeOfTable(*m_, value);
  const std::string insert = is_class       ? "type.__setattr__"
                             : table.is_set ? "set.add"
                                            : type + ".__setitem__";
  const std::string remove = is_class       ? "type.__delattr__"
                             : table.is_set ? "set.discard"
                                            : type + ".__delitem__";
  for (const Table::Entry& entry : std::vector(table.entries)) {
    if (IsUnchanged(entry.value, entry.original)) continue;
    std::vector<Operand> arguments = {Rebuild(is_class ? table.owner : value), Rebuild(entry.key)};
    if (entry.value != nullptr && !table.is_set) arguments.push_back(Rebuild(entry.value));
    Call(entry.value == nullptr ? remove : insert, std::move(arguments));
  }
}

void ScriptWriter::WriteFields(Value value) {
  if (value->fields.empty()) return;
  const bool is_function = value->type == m_->Named("function");
  // The other records got their fields when they were made.
  if (!value->source && !is_function && value->type != m_->Named("cell") && RecipeOfRecord(value))
    return;
  for (const Field& field : std::vector(value->fields)) {
    const std::string& name = m_->NameOf(field.descriptor);
    const bool is_made_with = !value->source && is_function &&
                              (name == "function.__builtins__" ||
                               std::ranges::find(kFunctionParts, name) != kFunctionParts.end());
    if (is_made_with || IsUnchanged(field.value, field.original)) continue;
    std::vector<Operand> arguments = {Rebuild(field.descriptor), Rebuild(value)};
    if (field.value != nullptr) arguments.push_back(Rebuild(field.value));
    Call("sotd._runtime.scripts.set_field", std::move(arguments));
  }
}

// A write that leaves what was there is dropped, at the price of a guard on the old value.
bool ScriptWriter::IsUnchanged(Value now, Value original) {
  if (now == nullptr || original == nullptr || now == original) return now == original;
  const Constant* constant = now->type == nullptr ? std::get_if<Constant>(&now->storage) : nullptr;
  if (constant == nullptr || !original->source) return false;
  const Constant* old = m_->facts().unguarded().ConstantOf(original->source->handle);
  return old != nullptr && *old == *constant && m_->As<Symbol>(original) == nullptr;
}

Script ScriptWriter::Finish(Operand result) {
  while (!unfilled_cells_.empty()) {
    const Value cell = unfilled_cells_.back();
    unfilled_cells_.pop_back();
    WriteFields(cell);
  }
  for (const Value value : m_->watched()) {
    const auto* generator = m_->As<Generator>(value);
    if (generator != nullptr ? NeedsCleanup(*generator) && !rebuilt_.contains(value)
                             : m_->As<Iterator>(value)->must_finish)
      RefuseLive(value);
  }
  script_.graph_output_count = static_cast<int>(graph_outputs_.size());
  script_.result = std::move(result);
  return std::move(script_);
}

}  // namespace sotd::simulator

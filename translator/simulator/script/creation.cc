// How the script makes the objects that the simulation made. Their contents come later.

#include <array>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/script/suspension.h"
#include "translator/simulator/script/writer.h"

namespace sotd::simulator {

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
  if (const Table* table = m_->AsTable(value); table != nullptr && table->is_set) {
    if (const std::optional<Operand> set = CreateSet(value, table->history)) return *set;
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
  return Call(helpers::formulas::kBuild, std::move(arguments));
}

// Gives nothing for a set that began empty.
std::optional<Operand> ScriptWriter::CreateSet(Value value, const SetHistory& history) {
  if (!history.is_known) throw Interrupt{Reason::kHashing, "the order of a set", value->born};
  if (const Value original = history.snapshot_of) {
    if (!original->is_written) return Rebuild(original);
    // The guards clone it before the script changes it.
    const std::string clone = helpers::native::kCloneSet;
    Facts& facts = m_->facts();
    return Call(clone, {FromFact(facts.Point(Read::kCall, {facts.Literal(Constant::Name(clone)),
                                                           *original->source}))});
  }
  return history.origin ? std::optional(Run(*history.origin)) : std::nullopt;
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
  if (type == "functools.partial") return Recipe{helpers::scripts::kPartial, fields};
  if (type.starts_with("operator.")) return Recipe{type, ItemsOf(*m_, fields.at(0))};
  if (IsBoundMethod(*m_, value)) return Recipe{helpers::scripts::kBind, fields};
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
  }
  return Call(allocator, std::move(arguments));
}

}  // namespace sotd::simulator

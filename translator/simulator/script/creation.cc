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
  if (const auto* tensor = std::get_if<Tensor>(&value->storage)) {
    if (tensor->original != nullptr) {
      // The script has only one Python object for each gradient.
      if (!rebuilt_gradients_.insert(tensor->original).second) RefuseLive(value);
      return Rebuild(tensor->original);
    }
    graph_outputs_.push_back(value);
    return {Operand::Kind::kGraphOutput, static_cast<int>(graph_outputs_.size()) - 1};
  }
  if (const auto* learned = std::get_if<LearnedInt>(&value->storage)) {
    if (const std::optional<DeferredCall> call = m_->tensors().Spell(*learned)) return Run(*call);
    graph_outputs_.push_back(value);
    return {Operand::Kind::kGraphOutput, static_cast<int>(graph_outputs_.size()) - 1};
  }
  if (const auto* iterator = std::get_if<Iterator>(&value->storage)) {
    // An iterator can be advanced to its position only once its container has been filled.
    if (!iterator->rebuild || unfinished_containers_ > 0) RefuseLive(value);
    DeferredCall call;
    try {
      call = iterator->rebuild();
    } catch (const Interrupt&) {
      RefuseLive(value);
    }
    return Run(call);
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
    return Run(IsNumpyScalar(type) ? DeferredCall{type, {wrapped->number}}
                                   : DeferredCall{"int.__new__", {value->type, wrapped->number}});
  }
  if (const Table* table = m_->AsTable(value); table != nullptr && table->is_set) {
    if (const std::optional<Operand> set = CreateSet(value, table->history)) return *set;
  }
  const std::string& type = m_->NameOf(value->type);
  if (type == "tuple") return Tuple(ItemsOf(*m_, value));
  if (type == "list") return List({});
  if (const std::optional<DeferredCall> call = ConstructorOfRecord(value)) return Run(*call);
  return CreateInstance(value);
}

// The script evaluates each formula separately, so it cannot rebuild two arrays that share memory.
Operand ScriptWriter::CreateComputed(Value value, const Computed& made) {
  if (made.writes_seen != made.memory->writes || (made.is_view && made.fact) ||
      std::exchange(made.memory->is_rebuilt, true))
    RefuseLive(value);
  FlatFormula flat = Flatten(*m_, made.formula);
  std::vector<Operand> arguments = {Literal(std::move(flat.steps))};
  for (const Fact input : flat.inputs) arguments.push_back(FromFact(input));
  return Call(helpers::formulas::kBuild, std::move(arguments));
}

// Gives nothing for a set that began empty.
std::optional<Operand> ScriptWriter::CreateSet(Value value, const SetHistory& history) {
  if (!history.is_known) throw Interrupt{Reason::kHashing, "the order of a set", value->created_at};
  if (const Value original = history.snapshot_of) {
    if (!original->is_written) return Rebuild(original);
    // The guards clone it before the script changes it.
    const std::string clone = helpers::native::kCloneSet;
    Facts& facts = m_->facts();
    return Call(clone,
                {FromFact(facts.FollowUnasked(
                    Read::kCall, {facts.Literal(Constant::Name(clone)), *original->source}))});
  }
  return history.origin ? std::optional(Run(*history.origin)) : std::nullopt;
}

std::optional<DeferredCall> ScriptWriter::ConstructorOfRecord(Value value) {
  const std::string& type = m_->NameOf(value->type);
  Values fields;
  for (const Field& field : value->fields) fields.push_back(field.value);
  if (type == "cell") return DeferredCall{type};
  constexpr auto kMadeOfFields = std::to_array<std::string_view>(
      {"slice", "range", "method", "property", "staticmethod", "classmethod", "mappingproxy"});
  if (IsOneOf(type, kMadeOfFields)) return DeferredCall{type, fields};
  if (type == "collections.deque") return DeferredCall{type, fields, {"maxlen"}};
  if (type == "super") return DeferredCall{type, {fields.at(0), fields.at(1)}};
  if (type == "functools.partial") return DeferredCall{helpers::scripts::kPartial, fields};
  if (type.starts_with("operator.")) return DeferredCall{type, ItemsOf(*m_, fields.at(0))};
  if (IsBoundMethod(*m_, value)) return DeferredCall{helpers::scripts::kBind, fields};
  if (type.starts_with("dict_") || type.starts_with("odict_")) {
    return DeferredCall{m_->NameOf(value->fields.at(0).descriptor), fields};
  }
  if (type != "function") return std::nullopt;
  DeferredCall call = {type};
  for (const std::string_view part : kFunctionParts) {
    call.arguments.push_back(m_->GetField(value, part));
  }
  return call;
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

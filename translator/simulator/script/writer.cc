#include "translator/simulator/script/writer.h"

#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/generators.h"

namespace sotd::simulator {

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

Operand ScriptWriter::Run(const DeferredCall& call) {
  return Call(call.callee, RebuildAll(call.arguments), call.keywords);
}

Operand ScriptWriter::FromFact(Fact fact) {
  Reclaim(fact.handle);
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
  throw Interrupt{Reason::kLiveObject, DescribeType(*m_, value), value->created_at};
}

Operand ScriptWriter::Rebuild(Value value) {
  if (value == nullptr) Refuse(Reason::kUnsupportedCode, "a NULL is used as a value");
  if (const auto known = rebuilt_.find(value); known != rebuilt_.end()) return known->second;
  if (const auto* symbol = std::get_if<Symbol>(&value->storage)) {
    return OwnCopy(value, symbol->hint, FromFact(*value->source));
  }
  if (value->source) return FromFact(*value->source);
  if (const auto* reading = std::get_if<Reading>(&value->storage)) {
    const Nesting nesting(depth_);
    const Operand result = Run(reading->call);
    return rebuilt_[value] = result;
  }
  if (m_->Open(value)->type == nullptr) {
    const Constant& constant = std::get<Constant>(value->storage);
    return OwnCopy(value, constant, Literal(constant));
  }
  if (std::holds_alternative<Code>(value->storage)) return FromFact(*m_->Locate(value));

  const Nesting nesting(depth_);
  if (const Table* table = m_->AsTable(value); table != nullptr && table->owner != nullptr) {
    const Operand owner = Rebuild(table->owner);
    if (rebuilt_.contains(value)) return rebuilt_[value];
    return rebuilt_[value] = Call(helpers::native::kInstanceDict, {owner});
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

// Equal literals are one object in the script, and so are the results of equal calls in the guards.
// Numbers or strings that the function computed separately must stay separate objects, for `is`. So
// this copies one, by `x * 1` or a join.
Operand ScriptWriter::OwnCopy(Value value, const Constant& constant, Operand shared) {
  if (value->is_concatenation) {
    const Operand empty = Literal(Constant::Text(""));
    return rebuilt_[value] = Call(
               "str.join", {empty, Add({Statement::Kind::kTuple, {std::move(shared), empty}})});
  }
  const bool is_real = constant.Is<double>();
  if (!is_real && !constant.Is<int64_t>() && !constant.Is<Constant::BigInt>()) return shared;
  const std::string key = value->source ? std::to_string(value->source->node) : constant.Key();
  if (shared_numbers_.insert(key).second) return rebuilt_[value] = shared;
  const Operand one = Literal(is_real ? Constant::Float(1) : Constant::Int(1));
  return rebuilt_[value] = Call("_operator.mul", {std::move(shared), one});
}

Operand ScriptWriter::RebuildPending(Value value) {
  // The next simulation cannot see into a bound native method, but it can into a `types.MethodType`
  // that does the same.
  if (value->source || !IsBoundMethod(*m_, value)) return Rebuild(value);
  return Run({"method", {value->fields.at(0).value, value->fields.at(1).value}});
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
  for (const Value object : m_->written()) {
    if (abandoned_.contains(object->source->handle))
      m_->facts().Holds(Read::kUnshared, {*object->source});
  }
  script_.graph_output_count = static_cast<int>(graph_outputs_.size());
  script_.result = std::move(result);
  return std::move(script_);
}

}  // namespace sotd::simulator

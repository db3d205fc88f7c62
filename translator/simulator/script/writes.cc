// How the script fills new objects, and applies the pending writes to the worker's.

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/script/writer.h"

namespace sotd::simulator {
namespace {

// What the attributes and items of the worker's objects held, before writes replaced them.
Values Replaced(Heap& heap) {
  Values replaced;
  for (const Value object : heap.written()) {
    for (const Field& field : object->fields) {
      if (field.value != field.original) replaced.push_back(field.original);
    }
    const Table* table = heap.AsTable(object);
    if (table == nullptr) continue;
    for (const Table::Entry& entry : table->entries) {
      if (entry.value != entry.original && !entry.has_moved_on) replaced.push_back(entry.original);
    }
  }
  std::erase(replaced, nullptr);
  return replaced;
}

}  // namespace

// A cache that a call fills and then replaces is garbage, if nothing else holds it. Its tensors
// then need not leave the graph. Only a plain list or dict can have no weak reference.
void ScriptWriter::FindAbandoned() {
  for (Value value : Replaced(*m_)) {
    if (value->same != nullptr) value = value->same;
    if (!value->is_written) continue;
    const bool is_plain =
        value->type == m_->Named("list") ||
        (value->type == m_->Named("dict") && m_->AsTable(value)->owner == nullptr);
    if (is_plain && m_->facts().unguarded().IsTrue(Read::kUnshared, {value->source->handle}))
      abandoned_[value->source->handle] = value;
  }
}

void ScriptWriter::Reclaim(Handle handle) {
  const auto entry = abandoned_.extract(handle);
  if (entry.empty()) return;
  const Nesting nesting(depth_);
  ++unfinished_containers_;
  WriteContents(entry.mapped());
  --unfinished_containers_;
}

void ScriptWriter::WriteEffects() {
  for (const auto& [object, moment] : m_->read_by_effects()) {
    if (object->is_written)
      throw Interrupt{Reason::kNativeOutput, "logging whose settings change", moment};
  }
  FindAbandoned();
  Values written = m_->written();
  std::erase_if(written, [&](Value object) { return abandoned_.contains(object->source->handle); });
  for (const Value type : m_->subclasses()) Rebuild(type);
  ++unfinished_containers_;
  for (const Value object : written) WriteContents(object);
  --unfinished_containers_;
  for (const DeferredCall& effect : m_->effects()) Run(effect);
}

void ScriptWriter::WriteContents(Value value) {
  if (const auto* loop = std::get_if<Iterator>(&value->storage); loop != nullptr && value->source)
    Run(loop->rebuild());
  if (const auto* list = std::get_if<Sequence>(&value->storage);
      list != nullptr && list->is_mutable) {
    WriteItems(value, *list);
  }
  if (const Table* table = m_->AsTable(value); table != nullptr) {
    table->is_set ? WriteSetCalls(value, table->history) : WriteEntries(value, *table);
  }
  WriteFields(value);
  if (!value->source && value->dict != nullptr) WriteContents(value->dict);
  if (const auto* made = std::get_if<Class>(&value->storage)) {
    for (const auto& [name, property] : made->properties)
      Run({"property.__set_name__", {property, value, name}});
  }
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
  const std::string insert = is_class ? "type.__setattr__" : type + ".__setitem__";
  const std::string remove = is_class ? "type.__delattr__" : type + ".__delitem__";
  for (const Table::Entry& entry : std::vector(table.entries)) {
    // `move_to_end` leaves a key where it was in the OrderedDict's underlying dict, and native code
    // can see that order. So a new key is first inserted at its old position.
    if (entry.has_moved_on) {
      if (!entry.has_moved_here && entry.original == nullptr)
        Run({insert, {value, entry.key, m_->None()}});
      continue;
    }
    if (entry.has_moved_here) Run({type + ".move_to_end", {value, entry.key}});
    const bool drops_moved = entry.has_moved_here && entry.value == nullptr;
    if (!drops_moved && IsUnchanged(entry.value, entry.original)) continue;
    std::vector<Operand> arguments = {Rebuild(is_class ? table.owner : value), Rebuild(entry.key)};
    if (entry.value != nullptr) arguments.push_back(Rebuild(entry.value));
    Call(entry.value == nullptr ? remove : insert, std::move(arguments));
  }
}

void ScriptWriter::WriteSetCalls(Value set, const SetHistory& history) {
  for (auto step = history.calls.begin(); step != history.calls.end();) {
    Values added;
    for (; step != history.calls.end() && step->callee == "set.add"; ++step)
      added.push_back(step->arguments.at(0));
    // From a tuple, `update` adds one item after another.
    DeferredCall call =
        added.empty() ? *step++ : DeferredCall{"set.update", {m_->Tuple(std::move(added))}};
    call.arguments.insert(call.arguments.begin(), set);
    Run(call);
  }
}

void ScriptWriter::WriteFields(Value value) {
  if (value->fields.empty()) return;
  const bool is_function = value->type == m_->Named("function");
  // The other records got their fields when they were made.
  if (!value->source && !is_function && value->type != m_->Named("cell") &&
      ConstructorOfRecord(value))
    return;
  for (const Field& field : std::vector(value->fields)) {
    const std::string& name = m_->NameOf(field.descriptor);
    const bool is_made_with = !value->source && is_function &&
                              (name == "function.__builtins__" ||
                               std::ranges::find(kFunctionParts, name) != kFunctionParts.end());
    if (is_made_with || IsUnchanged(field.value, field.original)) continue;
    std::vector<Operand> arguments = {Rebuild(field.descriptor), Rebuild(value)};
    if (field.value != nullptr) arguments.push_back(Rebuild(field.value));
    Call(helpers::scripts::kSetField, std::move(arguments));
  }
}

// Whether a write stores the value that was there. It is then dropped, and the old value guarded.
bool ScriptWriter::IsUnchanged(Value now, Value original) {
  if (now == nullptr || original == nullptr || now == original) return now == original;
  const Constant* constant = now->type == nullptr ? std::get_if<Constant>(&now->storage) : nullptr;
  if (constant == nullptr || !original->source) return false;
  const Constant* old = m_->facts().unguarded().ConstantOf(original->source->handle);
  return old != nullptr && *old == *constant && m_->As<Symbol>(original) == nullptr;
}

}  // namespace sotd::simulator

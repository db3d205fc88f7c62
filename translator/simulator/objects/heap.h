#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "translator/simulator/facts/facts.h"
#include "translator/simulator/objects/object.h"

namespace sotd::simulator {

// Owns the objects of one simulation: those that it made, and its view of the worker's.
//
// An object of the worker's is read as late and as little as possible, since every read is a guard.
// Writes to it stay here, where later reads see them.
class Heap {
 public:
  explicit Heap(Facts& facts) : facts_(&facts) {}

  Facts& facts() const { return *facts_; }

  Value None() { return Make(Constant()); }
  Value Bool(bool value) { return Make(Constant::Bool(value)); }
  Value Int(int64_t value) { return Make(Constant::Int(value)); }
  Value Text(std::string text) { return Make(Constant::Text(std::move(text))); }
  Value Named(std::string_view name);
  Value NotImplemented() { return Named("NotImplemented"); }
  Value Make(const Constant& constant);
  Value New(Value type, Storage storage = Plain{});
  // An object of a native type, made of fields: Record("slice", {{"start", a}}) sets `slice.start`.
  Value Record(std::string_view type, std::initializer_list<std::pair<const char*, Value>> fields);
  Value Tuple(Values items);
  Value Slice(Value start, Value stop, Value step);
  Value List(Values items);
  Value Dict();
  Value Set();

  // The worker's object, unopened.
  Value FromFact(Fact fact);
  Value FromFact(const std::optional<Fact>& fact) { return fact ? FromFact(*fact) : nullptr; }
  // A value that the guards compute.
  Value NewSymbol(Fact fact);
  // Makes a symbol of one of the worker's numbers, unless it has been opened already.
  void ExpectToVary(Value value);
  // The guard node for a constant, or for an object that the worker has.
  std::optional<Fact> Locate(Value value);

  // Every use of an object starts here. Guards its type, or its value if it is a constant. Two
  // values that stand for one object of the worker's open to the same pointer.
  Value Open(Value value);
  template <typename Kind>
  Kind* As(Value value) {
    return std::get_if<Kind>(&Open(value)->storage);
  }
  Table* AsTable(Value value);
  Value TypeOf(Value value);
  // Empty unless it is a named constant.
  const std::string& NameOf(Value value);
  const std::string& TypeNameOf(Value value) { return NameOf(TypeOf(value)); }
  // Whether it is a number, string, bytes or None, and of no subclass. Leaves a symbol symbolic.
  bool IsScalar(Value value);
  // Specializes a symbol. For a subclass of int, float or str, gives the value of that base type.
  const Constant* ConstantOf(Value value);

  bool Is(Value a, Value b);
  bool IsNone(Value value) { return Is(value, None()); }

  // Null if it is unset. Refuses a native field that a simulated object was not given.
  Value GetField(Value object, Value descriptor);
  Value GetField(Value object, std::string_view name) { return GetField(object, Named(name)); }
  void SetField(Value object, Value descriptor, Value value);
  // Null if it has none.
  Value DictOf(Value object);

  // Counts the changes that a later instruction could observe, other than stores to locals.
  int64_t changes() const { return changes_; }
  void NoteChange() { ++changes_; }
  void NoteWrite(Value object);
  // The worker's objects that were written, in order.
  const Values& written() const { return written_; }
  Values& written_class_dicts() { return written_class_dicts_; }
  // Notes that one of the worker's objects drops its reference to this value, which may be null.
  // See finalizers.h.
  void NoteRelease(Value value);
  const std::vector<std::pair<Value, Tick>>& releases() const { return releases_; }
  // Notes that the result depends on this object being distinct from all others so noted.
  void NoteIdentity(Value object);
  // Guards that objects which are distinct in this call are so in every call, where it matters: if
  // their identities were compared, or a write to one could show through another.
  void GuardAliasing();

  // The latest tick at which the interpreter could take over; negative if there is none.
  Tick safepoint() const { return safepoint_; }
  // Advances the clock, and refuses once the budget is used up.
  void Spend(int64_t ticks);

 protected:
  Tick ticks_ = 0;
  Tick safepoint_ = -1;

 private:
  Value Allocate(Storage storage, Value type);
  void OpenConstant(Value value, const Constant& constant);
  void OpenInstance(Value value);
  Storage StorageFor(Value value);
  Symbol SymbolFor(Fact fact);
  Field& FieldOf(Value object, Value descriptor);
  void RequireDistinct(const Values& objects);

  Facts* facts_;
  std::deque<Object> objects_;
  absl::flat_hash_map<std::string, Value> singletons_;
  absl::flat_hash_map<uint32_t, Value> by_node_;
  absl::flat_hash_map<Handle, Value> by_handle_;
  Values opened_;
  Values written_;
  Values written_class_dicts_;
  std::vector<std::pair<Value, Tick>> releases_;
  Values compared_;
  absl::flat_hash_set<Value> compared_set_;
  Tick budget_ = kMaxTicks;
  int64_t changes_ = 0;
  int opening_depth_ = 0;
};

// Counts a level of nesting while it lasts, and refuses one too many.
class Nesting {
 public:
  explicit Nesting(int& depth, int limit = kMaxDepth);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --*depth_; }

 private:
  int* depth_;
};

}  // namespace sotd::simulator

#pragma once

// Python objects as the simulator sees them.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/constant.h"
#include "base/digest.h"
#include "translator/simulator/exits.h"
#include "translator/simulator/facts/fact.h"
#include "translator/sir/size.h"

namespace sotd::bytecode {
struct Function;
}

namespace sotd::simulator {

struct Formula;
struct Frame;
struct Object;

// Null stands for CPython's NULL: an unbound slot, or a lookup that found nothing.
using Value = Object*;
using Values = std::vector<Value>;

// An object of the worker's that has only been passed along. Nothing about it is guarded.
struct Unopened {};

// A value that the simulation cannot know: whichever item a set gave last, an op's workspace, or
// the result of `id()`. Any use is refused, except that an `id()` may be a dict's key.
struct Unknowable {
  Value address_of = nullptr;
};

// An object with nothing but fields and attributes.
struct Plain {};

// A number or string that is computed anew in every call, by the guard node that is its source.
struct Symbol {
  Constant hint;
  Value callee = nullptr;  // If it is the result of a call: `callee(*arguments)`.
  Values arguments;
};

// A NumPy scalar, or an instance of a subclass of int whose value is a symbol.
struct Wrapped {
  Value number;
};

// A NumPy array, or another native object that a pure function made. See formula.h.
struct Computed {
  // What arrays that share memory have in common.
  struct Memory {
    int writes = 0;

    bool is_rebuilt = false;
  };

  std::shared_ptr<const Formula> formula;
  std::optional<Fact> fact;  // The guards' copy of it, if the formula has inputs.
  std::shared_ptr<Memory> memory;
  int writes_seen = 0;  // After a write through another array, the formula is out of date.
  bool is_view = false;
};

// A class that the simulation made. Its members are in its dict.
struct Class {
  Value base;
  std::vector<std::pair<Value, Value>> properties;  // Each with the name that it was given.
};

// A list, tuple or deque. One of the worker's is read lazily: until it is loaded, `items` holds
// only what the simulation appended.
struct Sequence {
  Values items;
  bool is_mutable = false;
  bool is_deque = false;
  bool is_loaded = true;
  bool is_rewritten = false;          // It has changed by more than appends since it was loaded.
  size_t original_size = 0;           // How many of `items` the worker's list has.
  std::optional<Tick> unknown_since;  // Since then, a pending warning may have added to it.
};

// A call of a named function that is left to the worker: a side effect, or a way to make an object.
struct DeferredCall {
  std::string callee;
  Values arguments;
  std::vector<std::string> keywords;  // They name the last arguments.
};

// A float that the script works out from a tensor's data, once the graph has run. It may be stored,
// and added or multiplied. For any other use the graph ends where the tensor was read.
struct Reading {
  DeferredCall call;
};

// An int that is made of sizes which the graph learns as it runs. It may be stored, given to ops
// and used in the arithmetic of sizes. Whatever needs its value breaks the graph.
struct LearnedInt {
  sir::Size size;
};

// The order of a set depends on every call that changed it, so the script repeats those calls.
struct SetHistory {
  std::optional<DeferredCall> origin;  // Unset if it began empty, or is the worker's.
  std::vector<DeferredCall> calls;     // Of its methods, without `self`.
  Value snapshot_of = nullptr;         // If it began as a copy of one of the worker's sets.
  bool is_known = true;
};

// A dict or set. Of one of the worker's, it holds only the keys that were asked for.
struct Table {
  struct Entry {
    Value key;
    Value value;     // Null if absent or removed.
    Value original;  // What the worker has; null if the key was added here.
    std::string id;
    bool has_moved_here = false;  // By `move_to_end`, from an earlier entry.
    bool has_moved_on = false;
  };

  std::vector<Entry> entries;                      // A key that comes back gets a new one.
  absl::flat_hash_map<std::string, size_t> index;  // The latest entry of each key.
  int64_t growth = 0;                              // Insertions less removals.
  int64_t key_changes = 0;                         // Insertions and removals.
  bool is_set = false;
  bool is_loaded = true;
  Value owner = nullptr;  // The instance or class whose attributes these are.
  SetHistory history;
};

struct Tensor {
  std::optional<uint32_t> value;  // In the graph. An input gets it when it is first used.
  // Each read of a gradient gives a new Python object. It stands for this one, which stays hidden.
  Value original = nullptr;
  bool is_released = false;  // It is a gradient whose memory was taken away.
};

struct Code {
  const bytecode::Function* function = nullptr;
  Digest digest;
  Value parent = nullptr;  // The code that has this one as its constant number `index`.
  int index = 0;
  std::string fingerprint;  // Empty until a summary asks for it.
};

// An iterator of a native type.
struct Iterator {
  std::function<Value()> next;  // Null when it is exhausted.
  // The call with which the script makes it in its present state, or advances the worker's own to
  // that state. Empty if there is none.
  std::function<DeferredCall()> rebuild;
  bool must_finish = false;  // It runs over a set, so stopping early would depend on the order.
  bool is_looping = false;   // A `for` statement has taken an item from it.
  bool has_varying_length = false;
};

struct Generator {
  enum class State : uint8_t { kNew, kRunning, kSuspended, kFinished };

  Frame* frame = nullptr;
  const Frame* creator = nullptr;
  State state = State::kNew;
};

// A Constant is also the storage of a subclass of int, float or str.
using Storage = std::variant<Unopened, Unknowable, Reading, LearnedInt, Plain, Constant, Symbol,
                             Wrapped, Computed, Class, Sequence, std::unique_ptr<Table>, Tensor,
                             Code, Iterator, Generator>;

// What a native descriptor reads and writes: a function's code, a cell's contents, a slot.
struct Field {
  Value descriptor;
  Value value;
  Value original;
};

// What has been asked about a class, so that the next attribute access need not ask again.
struct ClassMemo {
  absl::flat_hash_map<std::string, Value> lookups;
  absl::flat_hash_map<Value, bool> bases;
  std::optional<bool> is_immutable;
};

struct Object {
  Storage storage;
  Value type = nullptr;        // Null for a constant or a symbol, whose value tells it.
  std::optional<Fact> source;  // Where the worker has it. Unset if the simulation made it.
  Value same = nullptr;        // If set, this is an alias, and Heap::Open gives that instead.
  Value dict = nullptr;
  std::vector<Field> fields;
  std::unique_ptr<ClassMemo> class_memo;
  Tick created_at = 0;            // The latest safepoint before its creation.
  bool is_concatenation = false;  // A string that `+` made, so `is` tells it from equal ones.
  int64_t writes = 0;
  bool is_written = false;  // It is the worker's, and has had a write.
};

}  // namespace sotd::simulator

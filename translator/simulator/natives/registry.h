#pragma once

// Models of native functions and slots, by their portable names.
//
// A model does what the native code would, or refuses. It need not handle a call that raises:
// refusing that lets the interpreter raise. A getter or setter is "Type.field.__get__" or
// "__set__".

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "translator/simulator/protocols/calls.h"

namespace sotd::simulator {

inline constexpr size_t kMany = std::numeric_limits<size_t>::max();

// Calls that do not fit are refused before the model sees them.
struct Signature {
  size_t least;  // Positional arguments, `self` included.
  size_t most;
  std::vector<std::string> keywords = {};  // "*" admits any.
};

using Model = std::function<Value(Machine&, const Arguments&)>;

struct Native {
  Signature signature;
  Model model;
};

class Natives {
 public:
  // `names` may hold several, with spaces between.
  void Add(const std::string& names, const Signature& signature, const Model& model);
  const Native* Find(const std::string& name) const;

 private:
  absl::flat_hash_map<std::string, Native> natives_;
};

void AddObjectNatives(Natives& natives);
void AddDescriptorNatives(Natives& natives);
void AddScalarNatives(Natives& natives);
void AddSequenceNatives(Natives& natives);
void AddMappingNatives(Natives& natives);
void AddDequeNatives(Natives& natives);
void AddSetNatives(Natives& natives);
void AddRangeNatives(Natives& natives);
void AddItertoolsNatives(Natives& natives);
void AddIteratorNatives(Natives& natives);
void AddReductionNatives(Natives& natives);
void AddFunctionalNatives(Natives& natives);
void AddExceptionNatives(Natives& natives);
void AddEffectNatives(Natives& natives);
void AddPaddleNatives(Natives& natives);
void AddSegmentNatives(Natives& natives);
void AddClassNatives(Natives& natives);
void AddComputedNatives(Natives& natives);
void AddModeNatives(Natives& natives);
void AddRandomNatives(Natives& natives);
void AddGradientNatives(Natives& natives);

const Native* FindNative(const std::string& name);

// Runs the model of that name, records a leaf op, folds a pure function, or refuses.
Value CallNative(Machine& m, const std::string& name, const Arguments& arguments);

// Null unless `name` is a function or method that depends on nothing but constant arguments.
Value CallPure(Machine& m, const std::string& name, const Arguments& arguments);

// Whether `name` is a function or method that the worker may be asked to compute: see formula.h.
bool IsComputedNative(std::string_view name);
Value CallComputable(Machine& m, const std::string& name, const Arguments& arguments);

// "dict" for "dict.get".
std::string_view OwnerOf(std::string_view name);
bool IsOneOf(std::string_view name, std::span<const std::string_view> names);

// An instance of `type`, which `allocator` must be able to make.
Value Allocate(Machine& m, const std::string& allocator, Value type, Storage storage);

}  // namespace sotd::simulator

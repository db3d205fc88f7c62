#pragma once

// Pure native functions of arrays, patterns and the like: NumPy above all. The daemon models none
// of them. It records the calls that make a value as an expression, the formula, which the worker
// evaluates: once if it is made of constants alone, or else in the guards of every call.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

using FormulaPtr = std::shared_ptr<const Formula>;

struct Formula {
  enum class Kind : uint8_t { kConstant, kInput, kCall };

  static FormulaPtr Of(Constant constant);
  static FormulaPtr Input(Fact fact, bool varies);
  static FormulaPtr Call(const std::string& callee, std::vector<FormulaPtr> arguments,
                         std::vector<std::string> keywords = {});

  Kind kind = Kind::kConstant;
  Constant constant;  // Of a call, its callee.
  Fact input;
  std::vector<FormulaPtr> arguments;  // They are evaluated in order, and each formula only once.
  std::vector<std::string> keywords;
  int depth = 0;
  bool has_inputs = false;
  bool varies = false;  // An input is a symbol.
};

// A formula as `sotd._runtime.formulas` takes it.
struct FlatFormula {
  Constant steps;
  std::vector<Fact> inputs;
};
FlatFormula Flatten(Heap& heap, const FormulaPtr& formula);

// Whether a native type of that name has only methods that formulas may call.
bool IsComputable(std::string_view type);

// Null unless the value is a scalar, a computable object, or a list, tuple or slice of such.
FormulaPtr FormulaOf(Heap& heap, Value value);

// Refuses a call that raises, warns or writes to an array. `operands` are the values that the
// result may share memory with.
Value Compute(Heap& heap, const FormulaPtr& formula, const Values& operands = {});
// Has the guards make the value in every call. The simulation then treats it as the worker's.
Value Build(Heap& heap, const FormulaPtr& formula);
// As Compute, for a call of `callee`. Null if an argument has no formula.
Value ComputeCall(Heap& heap, const std::string& callee, const Values& arguments,
                  const std::vector<std::string>& keywords = {});
// Calls a method that changes its first argument, an array that the simulation made, and no view.
void ComputeWrite(Heap& heap, const std::string& method, const Values& arguments);

}  // namespace sotd::simulator

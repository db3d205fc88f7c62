#pragma once

// Operators, by way of the special methods of their operands' types.

#include <string_view>

#include "translator/bytecode/instruction.h"
#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

using bytecode::BinaryOperator;
using bytecode::Comparison;
using bytecode::UnaryOperator;

// The function of module `operator`, without its underscores: "add", "lt".
std::string_view StemOf(BinaryOperator op);
std::string_view StemOf(Comparison op);

// Whether the operator of that name, such as "str.__mul__", is a sequence's, and so no arithmetic.
bool ConcatenatesOrRepeats(std::string_view method);

Value Unary(Machine& m, UnaryOperator op, Value operand);
Value Binary(Machine& m, BinaryOperator op, Value left, Value right, bool in_place = false);
Value Compare(Machine& m, Comparison op, Value left, Value right);

bool Truth(Machine& m, Value value);
// As containers compare their items: identical, or else equal.
bool Equal(Machine& m, Value a, Value b);
bool Contains(Machine& m, Value container, Value item);

Value Length(Machine& m, Value value);
// What `operator.index` gives. Specializes a symbol.
int64_t IndexOf(Machine& m, Value value);

Value GetItem(Machine& m, Value container, Value key, Tail tail = Tail::kNo);
// A null `value` deletes the item.
void SetItem(Machine& m, Value container, Value key, Value value);

Value Str(Machine& m, Value value);
Value Repr(Machine& m, Value value);
Value Format(Machine& m, Value value, Value spec);
Value Concatenate(Machine& m, const Values& strings);

}  // namespace sotd::simulator

// How native instructions spell version-free ones. Lifting and lowering read the same tables.
#pragma once

#include <optional>
#include <string_view>

#include "translator/bytecode/function.h"
#include "translator/bytecode/native.h"

namespace sotd::bytecode {

// The instruction that `native` stands for by itself, without its target, position or handler.
std::optional<Instruction> MeaningOf(const Dialect& dialect, const NativeInstruction& native);

// The reverse: one native instruction that says all of `instruction`, and whose target, if it has
// one, may lie in that direction.
std::optional<NativeInstruction> SpellingOf(const Dialect& dialect, const Instruction& instruction,
                                            bool backward);

// The effect of a native instruction that decodes as kOpaque.
std::optional<StackEffect> OpaqueEffect(Native opcode, int arg);

// By the argument of LOAD_SPECIAL.
inline constexpr std::string_view kSpecialMethods[] = {"__enter__", "__exit__", "__aenter__",
                                                       "__aexit__"};

// The order in which SET_FUNCTION_ATTRIBUTE finds the parts on the stack.
inline constexpr FunctionPart kPartsFromTop[] = {kClosure, kAnnotate, kAnnotations,
                                                 kKeywordDefaults, kDefaults};

}  // namespace sotd::bytecode

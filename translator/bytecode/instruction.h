// One instruction set for every Python version.
//
// Stack effects read bottom to top: (before -- after). An item in [brackets] is present only when
// an operand says so. A slot is an index into Function::slots, a name into Function::names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sotd::bytecode {

enum class Opcode : uint8_t {
  // The stack. Depths count from 1, the top.
  kNop,       // ( -- )
  kResume,    // ( -- ) Marks where a frame starts or wakes.
  kPop,       // (value -- ) In some dialects, also a NULL.
  kPushNull,  // ( -- NULL)
  kCopy,      // (value ... -- value ... value) arg: its depth.
  kSwap,      // (a ... b -- b ... a) arg: the depth of a.
  kRotate,    // (... value -- value ...) arg: the depth to which the top sinks.

  // Variables. The kLocal opcodes move the raw content of a slot, which for a cell is the cell.
  kLoadConst,     // ( -- value) arg: an index into Function::constants.
  kLoadLocal,     // ( -- value) arg: slot. Raises if unbound. second: 1 if the bytes do not check.
  kStoreLocal,    // (value|NULL -- ) arg: slot. NULL unbinds it.
  kDeleteLocal,   // ( -- ) arg: slot.
  kTakeLocal,     // ( -- value|NULL) arg: slot, which is left unbound.
  kMakeCell,      // ( -- ) arg: slot, whose content, if any, moves into a new cell.
  kCopyFreeVars,  // ( -- ) Fills the free slots from the function's closure. arg: their number.
  kLoadCell,      // ( -- value) arg: slot.
  kStoreCell,     // (value -- ) arg: slot.
  kDeleteCell,    // ( -- ) arg: slot.
  kLoadGlobal,    // ( -- value) arg: name.
  kStoreGlobal,   // (value -- ) arg: name.
  kDeleteGlobal,  // ( -- ) arg: name.

  // Attributes and items.
  kLoadAttr,    // (owner -- value) arg: name.
  kLoadMethod,  // (owner -- two call slots) arg: name. As kLoadAttr, plus a NULL at NullSlot.
  // (super class self -- value) arg: name. second: 1 for super(class, self), 0 for super().
  kLoadSuperAttr,
  kLoadSuperMethod,  // (super class self -- two call slots) Operands as above.
  kLoadSpecial,      // (owner -- two call slots) arg: name, which is looked up on the type.
  kStoreAttr,        // (value owner -- ) arg: name.
  kDeleteAttr,       // (owner -- ) arg: name.
  kLoadItem,         // (container key -- value)
  kStoreItem,        // (value container key -- )
  kDeleteItem,       // (container key -- )

  // Operators.
  kUnary,    // (value -- result) arg: UnaryOperator.
  kBinary,   // (left right -- result) arg: BinaryOperator. second: 1 if in place.
  kCompare,  // (left right -- result) arg: Comparison.

  // Containers and strings. Where arg is a depth, it is the container's once the rest is popped.
  kBuildTuple,      // (items... -- tuple) arg: their number.
  kBuildList,       // (items... -- list) arg: their number.
  kBuildSet,        // (items... -- set) arg: their number.
  kBuildDict,       // (key value ... -- dict) arg: the number of pairs.
  kBuildKeyedDict,  // (values... tuple_of_keys -- dict) arg: the number of values.
  kBuildSlice,      // (start stop [step] -- slice) arg: 2 or 3.
  kBuildString,     // (strings... -- string) arg: their number.
  kListAppend,      // (list ... item -- list ...) arg: depth.
  kListExtend,      // (list ... iterable -- list ...) arg: depth.
  kSetAdd,          // (set ... item -- set ...) arg: depth.
  kSetUpdate,       // (set ... iterable -- set ...) arg: depth.
  kDictAdd,         // (dict ... key value -- dict ...) arg: depth.
  kDictUpdate,      // (dict ... mapping -- dict ...) arg: depth.
  kDictMerge,       // The same for the keywords of a pending call: a repeated key raises.
  kListToTuple,     // (list -- tuple)
  kUnpack,          // (iterable -- last ... first) arg: the number of items.
  kUnpackStar,      // (iterable -- last ... list ... first) arg, second: items before, after it.
  kConvert,         // (value -- string) arg: Conversion.
  kFormat,          // (value [spec] -- string) arg: Conversion. second: 1 if there is a spec.

  // Calls. With `two_call_slots`, the callable takes two slots, of which at most one is NULL.
  // Without the NULL, what is left is the callable and then, perhaps, a first argument.
  kCall,      // (callable arguments... -- result) arg: their number, `keywords` naming the last.
  kCallStar,  // (callable iterable [mapping] -- result) arg: 1 if there is a mapping.
  // ([defaults] [keyword_defaults] [annotations] [annotate] [closure] code -- function)
  // arg: FunctionPart bits. second: the constant that is its qualified name, or -1 for the code's.
  kMakeFunction,
  kImport,      // (level from_list -- module) arg: name.
  kImportFrom,  // (module -- module value) arg: name.

  // Control.
  kJump,     // ( -- ) arg: 1 if signals must wait.
  kJumpIf,   // (value -- ) arg: Condition. The value is of any type.
  kGetIter,  // (iterable -- iterator)
  kForIter,  // (iterator -- iterator item), or when exhausted (iterator -- ) and jumps forward.
  kReturn,   // (value -- )

  // Patterns. Where `second` is 1, a bool that tells success goes on top of the result.
  kGetLength,        // (subject -- subject length)
  kMatchMapping,     // (subject -- subject bool)
  kMatchSequence,    // (subject -- subject bool)
  kMatchKeys,        // (subject keys -- subject keys values|None [bool])
  kMatchClass,       // (subject class names -- attributes|None [bool]) arg: positional patterns.
  kDictWithoutKeys,  // (subject keys -- subject rest)

  // Exceptions.
  kRaise,           // ([exception [cause]] -- ) arg: how many.
  kEnterWith,       // (manager -- bound_exit result) With a target, it is also a kSetupBlock.
  kBeginHandling,   // (exception -- previous exception) `exception` is now the one being handled.
  kEndHandling,     // (previous -- )
  kMatchException,  // (exception class -- exception bool)
  kReraise,         // (exception -- ) arg: 0, or the depth of the offset at which it was raised.
  // (exit offset previous exception -- the same, result) `exit` follows `two_call_slots`.
  kExitWithException,

  // Exceptions under Handler::kTriples. A triple is (traceback exception class).
  // ( -- ) Never jumps: `target` is already the `handler` of what follows. arg: how many of the
  // top items that handler does not keep.
  kSetupBlock,
  kPopBlock,           // ( -- )
  kJumpIfNoMatch,      // (raised_class class -- )
  kEndHandlingTriple,  // (previous_triple -- )
  kReraiseTriple,      // (triple -- )
  kExitWithTriple,     // (exit previous_triple triple -- the same, result)

  // Generators.
  kStartGenerator,    // ( -- ) A call has returned the generator by here, at the latest.
  kYield,             // (value -- sent)
  kGetYieldFromIter,  // (iterable -- iterator)
  kYieldFrom,         // (iterator sent -- result) Yields until the iterator is exhausted.
  // (iterator sent -- iterator item), or when exhausted (iterator sent -- [iterator] result) and
  // jumps. arg: 1 if the iterator stays.
  kSend,
  kEndSend,  // (iterator result -- result)
  // (iterator caught... -- ) arg: the number of items. A `target` is only for debuggers.
  kEndAsyncFor,

  // Bodies of modules and classes.
  kLoadName,         // ( -- value) arg: name.
  kStoreName,        // (value -- ) arg: name.
  kDeleteName,       // ( -- ) arg: name.
  kLoadNameOrCell,   // ( -- value) arg: slot.
  kLoadKeyOrCell,    // (mapping -- value) arg: slot.
  kLoadKeyOrGlobal,  // (mapping -- value) arg: name.
  kLoadNamespace,    // ( -- mapping)
  kLoadBuildClass,   // ( -- function)

  // What only the interpreter runs: async, except*, type parameters, templates.
  // second: the Native opcode. arg: its argument. EffectOf knows its stack effect.
  kOpaque,
};

enum class UnaryOperator : uint8_t { kNegative, kPositive, kInvert, kNot, kBool };

enum class BinaryOperator : uint8_t {
  kAdd,
  kAnd,
  kFloorDivide,
  kLeftShift,
  kMatrixMultiply,
  kMultiply,
  kRemainder,
  kOr,
  kPower,
  kRightShift,
  kSubtract,
  kTrueDivide,
  kXor,
};

enum class Comparison : uint8_t {
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
  kIs,
  kIsNot,
  kIn,
  kNotIn,
};

enum class Condition : uint8_t { kFalse, kTrue, kNone, kNotNone };

enum class Conversion : uint8_t { kNone, kStr, kRepr, kAscii };

enum FunctionPart : uint8_t {
  kDefaults = 1,
  kKeywordDefaults = 2,
  kAnnotations = 4,
  kClosure = 8,
  kAnnotate = 16,
};

inline constexpr int kNoTarget = -1;

// A span of source. Lines are relative to the code's first line; a column is -1 if unknown.
struct Position {
  int line = 0;
  int end_line = 0;
  int column = -1;
  int end_column = -1;

  friend bool operator==(const Position&, const Position&) = default;
};

// Where an exception goes: the stack is cut to `depth`, then it receives what `entry` says.
struct Handler {
  enum Entry : uint8_t {
    kException,           // (exception)
    kOffsetAndException,  // (offset exception) The offset matters to kReraise alone.
    // (previous_triple triple) Handling begins at once. It ends at kEndHandlingTriple, or when a
    // later unwinding cuts `previous_triple` from the stack.
    kTriples,
  };

  int target = kNoTarget;
  int depth = 0;
  Entry entry = kException;

  friend bool operator==(const Handler&, const Handler&) = default;
};

struct Instruction {
  Opcode opcode = Opcode::kNop;
  int arg = 0;
  int second = 0;
  int target = kNoTarget;  // An index among the function's instructions.
  bool two_call_slots = false;
  std::vector<std::string> keywords;

  std::optional<Position> position;
  std::optional<Handler> handler;

  // Found by analysis. They describe the moment before the instruction runs.
  int stack_depth = 0;
  bool in_handler = false;  // An exception has been caught and is not yet done with.
  bool in_loop = false;

  // `arg` as the enum that the opcode's comment names.
  template <typename Enum>
  Enum As() const {
    return static_cast<Enum>(arg);
  }
};

// An instruction takes `pops` items, then leaves `pushes`. Items that it only reads count in both.
struct StackEffect {
  int pops = 0;
  int pushes = 0;
};

// The effect on the way to the next instruction or, if `jumped`, to the target.
StackEffect EffectOf(const Instruction& instruction, bool jumped = false);

// Whether the next instruction can follow this one.
bool FallsThrough(const Instruction& instruction);

// Whether the target can follow this one without an exception.
bool CanJump(const Instruction& instruction);

// What an opcode takes `arg` for.
enum class Operand : uint8_t { kNumber, kDepth, kConstant, kName, kSlot, kCellSlot };
Operand OperandOf(Opcode opcode);

// "LoadLocal" for kLoadLocal.
std::string_view NameOf(Opcode opcode);

}  // namespace sotd::bytecode

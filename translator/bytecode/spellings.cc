#include "translator/bytecode/spellings.h"

#include <array>
#include <span>

namespace sotd::bytecode {
namespace {

using enum Native;
using enum Opcode;

// In place of an argument: it is the same on both sides.
constexpr int kSame = -1;

struct AnyNumber {
  template <typename T>
  constexpr AnyNumber(T number) : value(static_cast<int>(number)) {}  // NOLINT(*-explicit-*)
  int value;
};

struct Spelling {
  Native native;
  Opcode opcode;
  AnyNumber arg = kSame;
  int second = 0;
  int native_arg = arg.value == kSame ? kSame : 0;
};

// Where an instruction has several, lowering takes the first that the dialect has.
constexpr Spelling kSpellings[] = {
    {NOP, kNop},
    {RESUME, kResume},
    {POP_TOP, kPop},
    {POP_ITER, kPop},
    {PUSH_NULL, kPushNull},
    {COPY, kCopy},
    {DUP_TOP, kCopy, 1},
    {SWAP, kSwap},
    {ROT_TWO, kSwap, 2},
    {ROT_THREE, kRotate, 3},
    {ROT_FOUR, kRotate, 4},
    {ROT_N, kRotate},

    {LOAD_CONST, kLoadConst},
    {LOAD_FAST_CHECK, kLoadLocal},
    {LOAD_FAST, kLoadLocal},
    {LOAD_FAST_BORROW, kLoadLocal},
    {LOAD_CLOSURE, kLoadLocal},
    {STORE_FAST, kStoreLocal},
    {DELETE_FAST, kDeleteLocal},
    {LOAD_FAST_AND_CLEAR, kTakeLocal},
    {MAKE_CELL, kMakeCell},
    {COPY_FREE_VARS, kCopyFreeVars},
    {LOAD_DEREF, kLoadCell},
    {STORE_DEREF, kStoreCell},
    {DELETE_DEREF, kDeleteCell},
    {STORE_GLOBAL, kStoreGlobal},
    {DELETE_GLOBAL, kDeleteGlobal},

    {LOAD_METHOD, kLoadMethod},
    {STORE_ATTR, kStoreAttr},
    {DELETE_ATTR, kDeleteAttr},
    {BINARY_SUBSCR, kLoadItem},
    {BINARY_OP, kLoadItem, 0, 0, 26},
    {STORE_SUBSCR, kStoreItem},
    {DELETE_SUBSCR, kDeleteItem},

    {UNARY_NEGATIVE, kUnary, UnaryOperator::kNegative},
    {UNARY_POSITIVE, kUnary, UnaryOperator::kPositive},
    {CALL_INTRINSIC_1, kUnary, UnaryOperator::kPositive, 0, 5},
    {UNARY_INVERT, kUnary, UnaryOperator::kInvert},
    {UNARY_NOT, kUnary, UnaryOperator::kNot},
    {TO_BOOL, kUnary, UnaryOperator::kBool},
    {IS_OP, kCompare, Comparison::kIs},
    {IS_OP, kCompare, Comparison::kIsNot, 0, 1},
    {CONTAINS_OP, kCompare, Comparison::kIn},
    {CONTAINS_OP, kCompare, Comparison::kNotIn, 0, 1},

    {BUILD_TUPLE, kBuildTuple},
    {BUILD_LIST, kBuildList},
    {BUILD_SET, kBuildSet},
    {BUILD_MAP, kBuildDict},
    {BUILD_CONST_KEY_MAP, kBuildKeyedDict},
    {BUILD_SLICE, kBuildSlice},
    {BUILD_STRING, kBuildString},
    {LIST_APPEND, kListAppend},
    {LIST_EXTEND, kListExtend},
    {SET_ADD, kSetAdd},
    {SET_UPDATE, kSetUpdate},
    {MAP_ADD, kDictAdd},
    {DICT_UPDATE, kDictUpdate},
    {DICT_MERGE, kDictMerge},
    {LIST_TO_TUPLE, kListToTuple},
    {CALL_INTRINSIC_1, kListToTuple, 0, 0, 6},
    {UNPACK_SEQUENCE, kUnpack},
    {CONVERT_VALUE, kConvert},
    {FORMAT_SIMPLE, kFormat, Conversion::kNone},
    {FORMAT_WITH_SPEC, kFormat, Conversion::kNone, 1},

    {IMPORT_NAME, kImport},
    {IMPORT_FROM, kImportFrom},

    {JUMP_ABSOLUTE, kJump, 0},
    {JUMP_FORWARD, kJump, 0},
    {JUMP_BACKWARD, kJump, 0},
    {JUMP_BACKWARD_NO_INTERRUPT, kJump, 1},
    {POP_JUMP_IF_FALSE, kJumpIf, Condition::kFalse},
    {POP_JUMP_IF_TRUE, kJumpIf, Condition::kTrue},
    {POP_JUMP_IF_NONE, kJumpIf, Condition::kNone},
    {POP_JUMP_IF_NOT_NONE, kJumpIf, Condition::kNotNone},
    {POP_JUMP_FORWARD_IF_FALSE, kJumpIf, Condition::kFalse},
    {POP_JUMP_FORWARD_IF_TRUE, kJumpIf, Condition::kTrue},
    {POP_JUMP_FORWARD_IF_NONE, kJumpIf, Condition::kNone},
    {POP_JUMP_FORWARD_IF_NOT_NONE, kJumpIf, Condition::kNotNone},
    {POP_JUMP_BACKWARD_IF_FALSE, kJumpIf, Condition::kFalse},
    {POP_JUMP_BACKWARD_IF_TRUE, kJumpIf, Condition::kTrue},
    {POP_JUMP_BACKWARD_IF_NONE, kJumpIf, Condition::kNone},
    {POP_JUMP_BACKWARD_IF_NOT_NONE, kJumpIf, Condition::kNotNone},
    {GET_ITER, kGetIter},
    {FOR_ITER, kForIter},
    {RETURN_VALUE, kReturn},

    {GET_LEN, kGetLength},
    {MATCH_MAPPING, kMatchMapping},
    {MATCH_SEQUENCE, kMatchSequence},
    {COPY_DICT_WITHOUT_KEYS, kDictWithoutKeys},

    {RAISE_VARARGS, kRaise},
    {BEFORE_WITH, kEnterWith},
    {SETUP_WITH, kEnterWith},
    {GET_YIELD_FROM_ITER, kGetYieldFromIter},
    {GEN_START, kStartGenerator},
    {YIELD_VALUE, kYield},
    {YIELD_FROM, kYieldFrom},
    {END_SEND, kEndSend},

    {LOAD_NAME, kLoadName},
    {STORE_NAME, kStoreName},
    {DELETE_NAME, kDeleteName},
    {LOAD_CLASSDEREF, kLoadNameOrCell},
    {LOAD_FROM_DICT_OR_DEREF, kLoadKeyOrCell},
    {LOAD_FROM_DICT_OR_GLOBALS, kLoadKeyOrGlobal},
    {LOAD_LOCALS, kLoadNamespace},
    {LOAD_BUILD_CLASS, kLoadBuildClass},
};

// Some opcodes kept their names when the block stack gave way to the exception table.
constexpr Spelling kBlockStackSpellings[] = {
    {SETUP_FINALLY, kSetupBlock, 0},
    {SETUP_ASYNC_WITH, kSetupBlock, 1},
    {POP_BLOCK, kPopBlock},
    {JUMP_IF_NOT_EXC_MATCH, kJumpIfNoMatch},
    {POP_EXCEPT, kEndHandlingTriple},
    {RERAISE, kReraiseTriple},
    {WITH_EXCEPT_START, kExitWithTriple},
    {END_ASYNC_FOR, kEndAsyncFor, 7},
};
constexpr Spelling kExceptionTableSpellings[] = {
    {PUSH_EXC_INFO, kBeginHandling},         {POP_EXCEPT, kEndHandling},
    {CHECK_EXC_MATCH, kMatchException},      {RERAISE, kReraise},
    {WITH_EXCEPT_START, kExitWithException}, {END_ASYNC_FOR, kEndAsyncFor, 2},
};

// By BinaryOperator, which is also the order of BINARY_OP's arguments: plain, then in place.
constexpr Native kOperatorOpcodes[][2] = {
    {BINARY_ADD, INPLACE_ADD},
    {BINARY_AND, INPLACE_AND},
    {BINARY_FLOOR_DIVIDE, INPLACE_FLOOR_DIVIDE},
    {BINARY_LSHIFT, INPLACE_LSHIFT},
    {BINARY_MATRIX_MULTIPLY, INPLACE_MATRIX_MULTIPLY},
    {BINARY_MULTIPLY, INPLACE_MULTIPLY},
    {BINARY_MODULO, INPLACE_MODULO},
    {BINARY_OR, INPLACE_OR},
    {BINARY_POWER, INPLACE_POWER},
    {BINARY_RSHIFT, INPLACE_RSHIFT},
    {BINARY_SUBTRACT, INPLACE_SUBTRACT},
    {BINARY_TRUE_DIVIDE, INPLACE_TRUE_DIVIDE},
    {BINARY_XOR, INPLACE_XOR},
};

// The spellings of one dialect, by the opcode on either side.
struct SpellingIndex {
  explicit SpellingIndex(const Dialect& dialect) {
    const auto add = [&](std::span<const Spelling> spellings) {
      for (const Spelling& spelling : spellings) {
        if (!dialect.Has(spelling.native)) continue;
        by_native[static_cast<int>(spelling.native)].push_back(spelling);
        by_opcode[static_cast<int>(spelling.opcode)].push_back(spelling);
      }
    };
    add(kSpellings);
    dialect.block_stack ? add(kBlockStackSpellings) : add(kExceptionTableSpellings);

    const int operators = std::size(kOperatorOpcodes);
    for (const int in_place : {0, 1}) {
      for (int op = 0; op < operators; ++op) {
        add({{{kOperatorOpcodes[op][in_place], kBinary, op, in_place},
              {BINARY_OP, kBinary, op, in_place, in_place * operators + op}}});
      }
    }
    for (int conversion = 0; conversion <= static_cast<int>(Conversion::kAscii); ++conversion) {
      add({{{FORMAT_VALUE, kFormat, conversion, 0, conversion},
            {FORMAT_VALUE, kFormat, conversion, 1, conversion | 4}}});
    }
    const int pushes_bool = dialect.match_pushes_bool ? 1 : 0;
    add({{{MATCH_KEYS, kMatchKeys, kSame, pushes_bool},
          {MATCH_CLASS, kMatchClass, kSame, pushes_bool},
          {SEND, kSend, dialect.Has(END_SEND)}}});
  }

  std::array<std::vector<Spelling>, 256> by_native, by_opcode;
};

const SpellingIndex& IndexOf(const Dialect& dialect) {
  static const auto& indices =
      *new std::vector<SpellingIndex>(AllDialects().begin(), AllDialects().end());
  return indices[&dialect - AllDialects().data()];
}

}  // namespace

std::optional<Instruction> MeaningOf(const Dialect& dialect, const NativeInstruction& native) {
  for (const Spelling& spelling : IndexOf(dialect).by_native[static_cast<int>(native.opcode)]) {
    if (spelling.native_arg == kSame)
      return Instruction{spelling.opcode, native.arg, spelling.second};
    if (spelling.native_arg == native.arg) {
      return Instruction{spelling.opcode, spelling.arg.value, spelling.second};
    }
  }
  if (!OpaqueEffect(native.opcode, native.arg)) return std::nullopt;
  return Instruction{kOpaque, native.arg, static_cast<int>(native.opcode)};
}

std::optional<NativeInstruction> SpellingOf(const Dialect& dialect, const Instruction& instruction,
                                            bool backward) {
  if (instruction.opcode == kOpaque) {
    return NativeInstruction{static_cast<Native>(instruction.second), instruction.arg};
  }
  const auto wrong_way = backward ? NativeOpcode::kForward : NativeOpcode::kBackward;
  for (const Spelling& spelling :
       IndexOf(dialect).by_opcode[static_cast<int>(instruction.opcode)]) {
    if (spelling.second != instruction.second ||
        dialect.opcodes[static_cast<int>(spelling.native)].argument == wrong_way) {
      continue;
    }
    if (spelling.arg.value == kSame) return NativeInstruction{spelling.native, instruction.arg};
    if (spelling.arg.value == instruction.arg) {
      return NativeInstruction{spelling.native, spelling.native_arg};
    }
  }
  return std::nullopt;
}

std::optional<StackEffect> OpaqueEffect(Native opcode, int arg) {
  switch (opcode) {
    case SETUP_ANNOTATIONS:
      return StackEffect{0, 0};

    case IMPORT_STAR:
    case PRINT_EXPR:
      return StackEffect{1, 0};
    case ASYNC_GEN_WRAP:
    case CALL_INTRINSIC_1:
    case GET_AITER:
    case GET_AWAITABLE:
      return StackEffect{1, 1};
    case BEFORE_ASYNC_WITH:
    case GET_ANEXT:
      return StackEffect{1, 2};
    case BUILD_TEMPLATE:
    case CALL_INTRINSIC_2:
    case PREP_RERAISE_STAR:
      return StackEffect{2, 1};
    case BUILD_INTERPOLATION:
      return StackEffect{2 + (arg & 1), 1};
    case CHECK_EG_MATCH:
      return StackEffect{2, 2};
    case CLEANUP_THROW:
      return StackEffect{3, 2};
    default:
      return std::nullopt;
  }
}

}  // namespace sotd::bytecode

#include "translator/bytecode/instruction.h"

#include <bit>

#include "translator/bytecode/spellings.h"

namespace sotd::bytecode {

StackEffect EffectOf(const Instruction& instruction, bool jumped) {
  using enum Opcode;
  const int arg = instruction.arg;
  const int second = instruction.second;
  const int call_slots = instruction.two_call_slots ? 2 : 1;
  switch (instruction.opcode) {
    case kNop:
    case kResume:
    case kDeleteLocal:
    case kMakeCell:
    case kCopyFreeVars:
    case kDeleteCell:
    case kDeleteGlobal:
    case kJump:
    case kPopBlock:
    case kStartGenerator:
    case kDeleteName:
      return {0, 0};
    case kPushNull:
    case kLoadConst:
    case kLoadLocal:
    case kTakeLocal:
    case kLoadCell:
    case kLoadGlobal:
    case kLoadName:
    case kLoadNameOrCell:
    case kLoadNamespace:
    case kLoadBuildClass:
      return {0, 1};
    case kPop:
    case kStoreLocal:
    case kStoreCell:
    case kStoreGlobal:
    case kDeleteAttr:
    case kJumpIf:
    case kReturn:
    case kEndHandling:
    case kStoreName:
      return {1, 0};
    case kLoadAttr:
    case kUnary:
    case kListToTuple:
    case kConvert:
    case kGetIter:
    case kYield:
    case kGetYieldFromIter:
    case kLoadKeyOrCell:
    case kLoadKeyOrGlobal:
      return {1, 1};
    case kLoadMethod:
    case kLoadSpecial:
    case kImportFrom:
    case kGetLength:
    case kMatchMapping:
    case kMatchSequence:
    case kEnterWith:
    case kBeginHandling:
      return {1, 2};
    case kStoreAttr:
    case kDeleteItem:
    case kJumpIfNoMatch:
      return {2, 0};
    case kLoadItem:
    case kBinary:
    case kCompare:
    case kImport:
    case kYieldFrom:
    case kEndSend:
      return {2, 1};
    case kDictWithoutKeys:
    case kMatchException:
      return {2, 2};
    case kStoreItem:
    case kEndHandlingTriple:
    case kReraiseTriple:
      return {3, 0};
    case kLoadSuperAttr:
      return {3, 1};
    case kLoadSuperMethod:
      return {3, 2};
    case kCopy:
      return {arg, arg + 1};
    case kSwap:
    case kRotate:
    case kSetupBlock:
      return {arg, arg};
    case kBuildTuple:
    case kBuildList:
    case kBuildSet:
    case kBuildSlice:
    case kBuildString:
      return {arg, 1};
    case kBuildDict:
      return {2 * arg, 1};
    case kBuildKeyedDict:
      return {arg + 1, 1};
    case kListAppend:
    case kListExtend:
    case kSetAdd:
    case kSetUpdate:
    case kDictUpdate:
    case kDictMerge:
    case kReraise:
      return {arg + 1, arg};
    case kDictAdd:
      return {arg + 2, arg};
    case kUnpack:
      return {1, arg};
    case kUnpackStar:
      return {1, arg + 1 + second};
    case kFormat:
      return {1 + second, 1};
    case kCall:
      return {call_slots + arg, 1};
    case kCallStar:
      return {call_slots + 1 + arg, 1};
    case kMakeFunction:
      return {1 + std::popcount(static_cast<unsigned>(arg)), 1};
    case kForIter:
      return {1, jumped ? 0 : 2};
    case kMatchKeys:
      return {2, 3 + second};
    case kMatchClass:
      return {3, 1 + second};
    case kRaise:
    case kEndAsyncFor:
      return {arg, 0};
    case kExitWithException:
      return {call_slots + 3, call_slots + 4};
    case kExitWithTriple:
      return {7, 8};
    case kSend:
      return {2, jumped ? 1 + arg : 2};
    case kOpaque:
      return OpaqueEffect(static_cast<Native>(second), arg).value_or(StackEffect{});
  }
  return {};
}

bool FallsThrough(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  return opcode != kJump && opcode != kReturn && opcode != kRaise && opcode != kReraise &&
         opcode != kReraiseTriple;
}

bool CanJump(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  return opcode == kJump || opcode == kJumpIf || opcode == kForIter || opcode == kJumpIfNoMatch ||
         opcode == kSend;
}

Operand OperandOf(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case kLoadConst:
      return Operand::kConstant;
    case kLoadLocal:
    case kStoreLocal:
    case kDeleteLocal:
    case kTakeLocal:
      return Operand::kSlot;
    case kMakeCell:
    case kLoadCell:
    case kStoreCell:
    case kDeleteCell:
    case kLoadNameOrCell:
    case kLoadKeyOrCell:
      return Operand::kCellSlot;
    case kLoadGlobal:
    case kStoreGlobal:
    case kDeleteGlobal:
    case kLoadAttr:
    case kLoadMethod:
    case kLoadSuperAttr:
    case kLoadSuperMethod:
    case kLoadSpecial:
    case kStoreAttr:
    case kDeleteAttr:
    case kImport:
    case kImportFrom:
    case kLoadName:
    case kStoreName:
    case kDeleteName:
    case kLoadKeyOrGlobal:
      return Operand::kName;
    case kCopy:
    case kSwap:
    case kRotate:
    case kListAppend:
    case kListExtend:
    case kSetAdd:
    case kSetUpdate:
    case kDictAdd:
    case kDictUpdate:
    case kDictMerge:
      return Operand::kDepth;
    default:
      return Operand::kNumber;
  }
}

std::string_view NameOf(Opcode opcode) {
  // clang-format off
  static constexpr std::string_view kNames[] = {
      "Nop", "Resume", "Pop", "PushNull", "Copy", "Swap", "Rotate", "LoadConst", "LoadLocal",
      "StoreLocal", "DeleteLocal", "TakeLocal", "MakeCell", "CopyFreeVars", "LoadCell",
      "StoreCell", "DeleteCell", "LoadGlobal", "StoreGlobal", "DeleteGlobal", "LoadAttr",
      "LoadMethod", "LoadSuperAttr", "LoadSuperMethod", "LoadSpecial", "StoreAttr", "DeleteAttr",
      "LoadItem", "StoreItem", "DeleteItem", "Unary", "Binary", "Compare", "BuildTuple",
      "BuildList", "BuildSet", "BuildDict", "BuildKeyedDict", "BuildSlice", "BuildString",
      "ListAppend", "ListExtend", "SetAdd", "SetUpdate", "DictAdd", "DictUpdate", "DictMerge",
      "ListToTuple", "Unpack", "UnpackStar", "Convert", "Format", "Call", "CallStar",
      "MakeFunction", "Import", "ImportFrom", "Jump", "JumpIf", "GetIter", "ForIter", "Return",
      "GetLength", "MatchMapping", "MatchSequence", "MatchKeys", "MatchClass", "DictWithoutKeys",
      "Raise", "EnterWith", "BeginHandling", "EndHandling", "MatchException", "Reraise",
      "ExitWithException", "SetupBlock", "PopBlock", "JumpIfNoMatch", "EndHandlingTriple",
      "ReraiseTriple", "ExitWithTriple", "StartGenerator", "Yield", "GetYieldFromIter",
      "YieldFrom", "Send", "EndSend", "EndAsyncFor", "LoadName", "StoreName", "DeleteName",
      "LoadNameOrCell", "LoadKeyOrCell", "LoadKeyOrGlobal", "LoadNamespace", "LoadBuildClass",
      "Opaque"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(Opcode::kOpaque) + 1);
  return kNames[static_cast<int>(opcode)];
}

}  // namespace sotd::bytecode

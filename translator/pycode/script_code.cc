#include "translator/pycode/script_code.h"

#include "absl/strings/str_cat.h"
#include "base/helpers.h"
#include "translator/bytecode/builder.h"

namespace sotd::pycode {
namespace {

using bytecode::Opcode;
using simulator::Operand;
using simulator::Script;
using simulator::Statement;

std::vector<std::string> ParametersOf(const Script& script) {
  std::vector<std::string> names;
  for (size_t i = 0; i < script.facts.size(); ++i) names.push_back(absl::StrCat("fact", i));
  for (int i = 0; i < script.graph_output_count; ++i) names.push_back(absl::StrCat("output", i));
  return names;
}

std::vector<bool> UsedStatements(const Script& script) {
  std::vector<bool> is_used(script.statements.size());
  const auto mark = [&](const Operand& operand) {
    if (operand.kind == Operand::Kind::kStatement) is_used[operand.index] = true;
  };
  for (const Statement& statement : script.statements) {
    for (const Operand& operand : statement.operands) mark(operand);
  }
  mark(script.result);
  return is_used;
}

Constant TupleOfNames(const std::vector<std::string>& names) {
  std::vector<Constant> items;
  for (const std::string& name : names) items.push_back(Constant::Text(name));
  return Constant::TupleOf(std::move(items));
}

}  // namespace

absl::StatusOr<v1::Code> GenerateScriptCode(const bytecode::Dialect& dialect,
                                            const Script& script) {
  bytecode::Builder code(dialect, "<captured>", ParametersOf(script));
  const std::vector<bool> is_used = UsedStatements(script);
  std::vector<int> slots(script.statements.size());
  const auto load = [&](const Operand& operand) {
    switch (operand.kind) {
      case Operand::Kind::kConstant:
        return code.LoadConst(operand.constant);
      case Operand::Kind::kFact:
        return code.LoadLocal(operand.index);
      case Operand::Kind::kGraphOutput:
        return code.LoadLocal(static_cast<int>(script.facts.size()) + operand.index);
      case Operand::Kind::kStatement:
        return code.LoadLocal(slots[operand.index]);
    }
  };

  for (size_t i = 0; i < script.statements.size(); ++i) {
    const Statement& statement = script.statements[i];
    const bool is_call = statement.kind == Statement::Kind::kCall;
    // A call is written `Shield[callee, *arguments, keywords]`, so that no signal handler can stop
    // the script half way; see client_py/native/dispatch/deferred_error.h.
    if (is_call) code.LoadConst(Constant::Name(helpers::native::kShield));
    for (const Operand& operand : statement.operands) load(operand);
    const auto count = static_cast<int>(statement.operands.size());
    if (is_call) {
      code.LoadConst(TupleOfNames(statement.keywords));
      code.Emit(Opcode::kBuildTuple, count + 1);
      code.Emit(Opcode::kLoadItem);
    } else {
      code.Emit(statement.kind == Statement::Kind::kList ? Opcode::kBuildList : Opcode::kBuildTuple,
                count);
    }
    if (is_used[i]) {
      slots[i] = code.AddLocal(absl::StrCat("value", i));
      code.StoreLocal(slots[i]);
    } else {
      code.Emit(Opcode::kPop);
    }
  }
  load(script.result);
  code.Emit(Opcode::kReturn);
  return std::move(code).Finish();
}

}  // namespace sotd::pycode

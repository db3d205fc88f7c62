#include <algorithm>
#include <iterator>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "translator/sir/graph.h"

namespace sotd::sir {
namespace {

std::string ValuesText(const std::vector<ValueId>& values) {
  return absl::StrJoin(values, ", ",
                       [](std::string* out, ValueId id) { absl::StrAppend(out, "%", id); });
}

std::string FormText(const Form& form) {
  std::vector<std::string> parts;
  for (const Operand& operand : form.operands) {
    parts.push_back(operand.value  ? ValuesText({*operand.value})
                    : operand.size ? operand.size->ToString()
                                   : operand.constant.ToString());
  }
  if (form.attributes.has_value()) {
    std::ranges::move(form.definition->show(form.attributes), std::back_inserter(parts));
  }
  return absl::StrCat(std::string(form.definition->name), form.in_place ? "_ " : " ",
                      absl::StrJoin(parts, ", "));
}

std::string CallText(const Op& op) {
  std::vector<std::string> parts;
  const size_t positional = op.arguments.size() - op.keywords.size();
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    const std::string keyword = i < positional ? "" : op.keywords[i - positional] + "=";
    parts.push_back(keyword + op.arguments[i].ToString());
  }
  return absl::StrCat(op.callee, "(", absl::StrJoin(parts, ", "), ")");
}

std::string OpText(const Op& op) {
  std::string text = op.result.is_none() ? "" : op.result.ToString() + " = ";
  text += op.form.exists() ? FormText(op.form) : CallText(op);
  for (const Result& result : op.results) {
    absl::StrAppend(&text, "; ", result.meta.ToString());
    if (result.aliases.empty()) continue;
    absl::StrAppend(&text, result.is_view ? " views " : " may view ", ValuesText(result.aliases));
  }
  if (!op.writes.empty()) absl::StrAppend(&text, "; writes ", ValuesText(op.writes));
  for (const LearnedSize& size : op.learned) absl::StrAppend(&text, "; learns s", size.symbol);
  if (op.is_random) text += "; random";
  if (op.can_raise) text += "; can raise";
  return text;
}

}  // namespace

std::string Dump(const Graph& graph) {
  constexpr const char* kScalarTypes[] = {"bool", "int", "float"};
  std::string text = graph.grad_enabled ? "" : "no_grad\n";
  if (graph.is_handed_on) text += "handed on\n";
  if (graph.amp) absl::StrAppend(&text, "amp ", graph.amp->level, " ", graph.amp->dtype, "\n");
  for (ValueId id = 0; id < graph.input_count; ++id) {
    const Value& input = graph.values[id];
    const char* scalar_type = kScalarTypes[static_cast<int>(input.scalar_type)];
    absl::StrAppend(&text, "%", id, ": ", input.meta ? input.meta->ToString() : scalar_type);
    if (input.is_frozen) text += " frozen";
    if (input.hint) absl::StrAppend(&text, " s", id);
    if (input.least > -Range::kEndless) absl::StrAppend(&text, " >= ", input.least);
    text += "\n";
  }
  for (const Assumptions::Item& item : graph.assumptions.items()) {
    absl::StrAppend(&text, "assume ", item.ToString(), "\n");
  }
  for (const Op& op : graph.ops) absl::StrAppend(&text, OpText(op), "\n");
  return absl::StrCat(text, "return", graph.outputs.empty() ? "" : " ", ValuesText(graph.outputs),
                      "\n");
}

}  // namespace sotd::sir

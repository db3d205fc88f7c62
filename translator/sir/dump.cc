#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/overloaded.h"
#include "translator/sir/graph.h"

namespace sotd::sir {
namespace {

std::string ValuesText(const std::vector<ValueId>& values) {
  return absl::StrJoin(values, ", ",
                       [](std::string* out, ValueId id) { absl::StrAppend(out, "%", id); });
}

std::string AttributeText(const Attribute& attribute) {
  return std::visit(
      Overloaded{
          [](const std::string& text) { return text; },
          [](const Ints& ints) { return absl::StrCat("[", absl::StrJoin(ints, ", "), "]"); },
          [](const Shape& sizes) { return ToString(sizes); },
          [](auto number) { return Constant(number).ToString(); },
      },
      attribute);
}

std::string AxisText(const AxisIndex& axis) {
  if (axis.kind == AxisIndex::Kind::kInsert) return "None";
  if (axis.kind == AxisIndex::Kind::kDrop) return axis.start.ToString();
  return absl::StrCat(axis.size.ToString(), " from ", axis.start.ToString(), " by ", axis.step);
}

std::string FormText(const Form& form) {
  std::vector<std::string> parts;
  for (const Operand& operand : form.operands) {
    parts.push_back(operand.value  ? ValuesText({*operand.value})
                    : operand.size ? operand.size->ToString()
                                   : operand.constant.ToString());
  }
  for (const auto& [name, attribute] : form.attributes) {
    parts.push_back(absl::StrCat(name, "=", AttributeText(attribute)));
  }
  for (const AxisIndex& axis : form.index) parts.push_back(absl::StrCat("[", AxisText(axis), "]"));
  return absl::StrCat(form.name, form.in_place ? "_ " : " ", absl::StrJoin(parts, ", "));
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
  text += op.form.name.empty() ? CallText(op) : FormText(op.form);
  for (const Result& result : op.results) {
    absl::StrAppend(&text, "; ", result.meta.ToString());
    if (result.aliases.empty()) continue;
    absl::StrAppend(&text, result.is_view ? " views " : " may view ", ValuesText(result.aliases));
  }
  if (!op.writes.empty()) absl::StrAppend(&text, "; writes ", ValuesText(op.writes));
  if (op.is_random) text += "; random";
  if (op.can_raise) text += "; can raise";
  return text;
}

}  // namespace

std::string Dump(const Graph& graph) {
  constexpr const char* kScalarTypes[] = {"bool", "int", "float"};
  std::string text = graph.grad_enabled ? "" : "no_grad\n";
  if (graph.amp) absl::StrAppend(&text, "amp ", graph.amp->level, " ", graph.amp->dtype, "\n");
  for (ValueId id = 0; id < graph.input_count; ++id) {
    const Value& input = graph.values[id];
    const char* scalar_type = kScalarTypes[static_cast<int>(input.scalar_type)];
    absl::StrAppend(&text, "%", id, ": ", input.meta ? input.meta->ToString() : scalar_type);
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

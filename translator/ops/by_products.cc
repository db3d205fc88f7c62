#include <map>

#include "translator/ops/op_set.h"
#include "translator/ops/traits.h"

namespace sotd::ops {
namespace {

using sir::Argument;

// Batch normalization hands its running statistics back, and an empty workspace.
void AddStandIns(const sir::Op& op, std::map<sir::ValueId, sir::Op>& stand_ins) {
  if (!Is(op, Kind::kBatchNorm) || !op.results[0].meta.stop_gradient) return;
  for (const size_t i : {1, 2}) {
    stand_ins[op.results[i].value] = {
        "ops.reshape",
        {Argument::Value(op.form.operands[i].id()), Argument::List({Argument::Of(Size(-1))})}};
  }
  const sir::Result& workspace = op.results.back();
  stand_ins[workspace.value] = {
      "ops.empty",
      {Argument::List({Argument::Of(Size(0))}),
       Argument::Of(Constant::Name("dtype." + std::string(sir::NameOf(workspace.meta.dtype)))),
       Argument::Of(Constant::Name("Place." + workspace.meta.place))}};
}

}  // namespace

void ReplaceByProducts(sir::Builder& builder, std::vector<sir::ValueId>& outputs) {
  std::map<sir::ValueId, sir::Op> stand_ins;
  for (const sir::Op& op : builder.ops()) {
    for (const Argument& argument : op.arguments)
      argument.ForEachValue([&](sir::ValueId used) { stand_ins.erase(used); });
    AddStandIns(op, stand_ins);
  }
  for (sir::ValueId& output : outputs) {
    const auto call = stand_ins.find(output);
    if (call == stand_ins.end()) continue;
    const absl::StatusOr<Argument> result = builder.Call(call->second);
    if (result.ok() && builder.meta(result->value).stop_gradient) output = result->value;
  }
}

}  // namespace sotd::ops

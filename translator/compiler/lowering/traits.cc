#include "translator/compiler/lowering/traits.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace sotd::compiler {

bool NeedsDraw(const sir::Op& op) {
  if (!op.is_random) return false;
  if (!IsRecurrentLayer(op)) return op.form.name == "dropout";
  return op.form.Get<double>("p") != 0 && op.form.Get<int64_t>("layers") > 1;
}

bool IsViewOp(const sir::Op& op) { return !op.results.empty() && !op.results[0].aliases.empty(); }

bool IsFunction(const sir::Op& op) {
  return op.writes.empty() && !op.results.empty() &&
         std::ranges::all_of(op.results, &sir::Result::is_new);
}

bool ActsAsPlainForm(const sir::Op& op) {
  static constexpr auto kForms =
      std::to_array<std::string_view>({"add", "exp", "relu", "scale", "set_index", "set_where",
                                       "sigmoid", "softmax", "subtract", "tanh"});
  return op.results[0].meta.stop_gradient || MovesToNewStorage(op) ||
         (op.grad_enabled && std::ranges::count(kForms, op.form.name) != 0);
}

}  // namespace sotd::compiler

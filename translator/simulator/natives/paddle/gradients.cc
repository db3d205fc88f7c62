// Paddle's native functions that read or change the gradients that tensors hold.

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/sir/meta.h"

namespace sotd::simulator {
namespace {

bool SwitchOf(Machine& m, Value flag) {
  if (m.TypeNameOf(flag) != "bool") Refuse(Reason::kNativeGradient, "an option that is no bool");
  return IntOf(m, flag) != 0;
}

Values TensorsIn(Machine& m, Value tensors) {
  const std::string& type = m.TypeNameOf(tensors);
  if (type != "list" && type != "tuple") Refuse(Reason::kNativeGradient, "tensors in no list");
  return ItemsOf(m, tensors);
}

Value AllGradients(Machine& m, const Arguments& a) {
  Values gradients;
  for (const Value tensor : TensorsIn(m, a[0])) {
    const sir::TensorMeta meta = m.tensors().MetaOf(tensor);
    if (sir::ElementCount(meta.shape).hint() == 0)
      Refuse(Reason::kNativeGradient, "the gradient of an empty tensor");
    gradients.push_back(meta.stop_gradient ? m.None() : m.tensors().gradients().Read(tensor));
  }
  return m.List(std::move(gradients));
}

// (roots, seeds, retain_graph, the path of a dump)
Value RunBackward(Machine& m, const Arguments& a) {
  const Values roots = TensorsIn(m, a[0]);
  const Values seeds = m.IsNone(a[1]) ? Values() : TensorsIn(m, a[1]);
  if (roots.size() != 1 || seeds.size() > 1 || (a.size() > 3 && !m.IsNone(a[3])))
    Refuse(Reason::kNativeGradient, "a backward from several roots, or with a dump");
  m.tensors().gradients().Backward(roots[0], seeds.empty() ? m.None() : seeds[0],
                                   SwitchOf(m, a[2]));
  return m.None();
}

// (roots, targets, seeds, retain_graph, create_graph, only_inputs, allow_unused, stops, dump path)
Value RunPartialGrad(Machine& m, const Arguments& a) {
  const Values roots = TensorsIn(m, a[0]);
  Values seeds = TensorsIn(m, a[2]);
  if (seeds.empty()) seeds.assign(roots.size(), m.None());
  if (!SwitchOf(m, a[5]) || (a.size() > 8 && !m.IsNone(a[8])))
    Refuse(Reason::kNativeGradient, "a derivative with a dump");
  const Values gradients = m.tensors().gradients().Differentiate(
      {roots, seeds, TensorsIn(m, a[1]), TensorsIn(m, a[7]), SwitchOf(m, a[3]), SwitchOf(m, a[4])});
  if (!SwitchOf(m, a[6]) && std::ranges::any_of(gradients, [&](Value v) { return m.IsNone(v); }))
    Refuse(Reason::kRaises, "a derivative by a tensor that was not used");
  return m.List(gradients);
}

}  // namespace

void AddGradientNatives(Natives& n) {
  n.Add("Tensor._grad_ivar Tensor.grad.__get__", {1, 1},
        [](Machine& m, const Arguments& a) { return m.tensors().gradients().Read(a[0]); });
  n.Add("Tensor.grad.__set__", {2, 2}, [](Machine& m, const Arguments& a) {
    m.tensors().gradients().Assign(a[0], a[1]);
    return m.None();
  });
  n.Add("Tensor.clear_gradient", {1, 2}, [](Machine& m, const Arguments& a) {
    m.tensors().gradients().Clear(a[0], a.size() == 1 || SwitchOf(m, a[1]));
    return m.None();
  });
  n.Add("core.eager.get_all_grads", {1, 1}, AllGradients);
  n.Add("core.eager.run_backward", {3, 4}, RunBackward);
  n.Add("core.eager.run_partial_grad", {8, 9}, RunPartialGrad);
  n.Add(helpers::leaves::kGradients, {6, 6}, [](Machine& m, const Arguments& a) {
    return m.List(m.tensors().gradients().Differentiate({TensorsIn(m, a[0]), TensorsIn(m, a[1]),
                                                         TensorsIn(m, a[2]), TensorsIn(m, a[3]),
                                                         SwitchOf(m, a[4]), SwitchOf(m, a[5])}));
  });
}

}  // namespace sotd::simulator

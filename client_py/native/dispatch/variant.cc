#include "client_py/native/dispatch/variant.h"

#include <array>

#include "client_py/native/boxed.h"
#include "client_py/native/facts/guards.h"
#include "client_py/native/plan/graph.h"

namespace sotd::native {
namespace {

std::vector<size_t> NodeNumbers(PyObject* numbers, const Guards& guards) {
  std::vector<size_t> nodes;
  for (const Ref& number : Items(numbers)) {
    nodes.push_back(AsInt(number.get()));
    if (nodes.back() >= guards.size()) Raise(PyExc_ValueError, "an input is no guard node");
  }
  return nodes;
}

void Gather(const std::vector<Ref>& values, const std::vector<size_t>& nodes,
            std::vector<PyObject*>& out) {
  out.clear();
  for (const size_t node : nodes) out.push_back(values[node] ? values[node].get() : Py_None);
}

}  // namespace

Variant::Variant(Objects arguments) {
  if (arguments.size() != 5) {
    Raise(PyExc_TypeError, "Variant() takes guards, a graph, its inputs, a script and its inputs");
  }
  const Guards& guards = Boxed<Guards>::Checked(arguments[0]);
  guards_ = Ref::Borrow(arguments[0]);
  if (arguments[1] != Py_None) graph_ = Ref::Borrow(arguments[1]);
  graph_inputs_ = NodeNumbers(arguments[2], guards);
  if (arguments[3] != Py_None) script_ = Ref::Borrow(arguments[3]);
  script_inputs_ = NodeNumbers(arguments[4], guards);
}

bool Variant::Compute(PyObject* variant, Objects roots, Objects inputs, PyObject* observer,
                      std::vector<Ref>& outputs) const {
  if (observer == nullptr && !graph_) return true;
  if (observer == nullptr && IsGraph(graph_.get())) return RunGraph(graph_.get(), inputs, outputs);
  const Ref results =
      observer == nullptr
          ? Call(Attribute(graph_.get(), "run").get(), inputs)
          : Call(observer, std::array{variant, TupleOf(roots).get(), TupleOf(inputs).get()});
  if (results.get() == Py_None) return false;
  outputs = Items(results.get());
  return true;
}

Variant::Outcome Variant::Try(PyObject* variant, Objects roots, PyObject* observer, Ref& result) {
  const Variant& self = Boxed<Variant>::Checked(variant);
  std::vector<Ref> values;
  if (!Boxed<Guards>::Of(self.guards_.get()).Check(roots, values)) return Outcome::kMiss;
  if (!self.script_) return Outcome::kFallback;

  std::vector<PyObject*> arguments;
  arguments.reserve(self.graph_inputs_.size() + self.script_inputs_.size() + 1);
  std::vector<Ref> outputs;
  Gather(values, self.graph_inputs_, arguments);
  if (!self.Compute(variant, roots, arguments, observer, outputs)) return Outcome::kGraphRaised;

  Gather(values, self.script_inputs_, arguments);
  for (const Ref& output : outputs) arguments.push_back(output.get());
  result = Call(self.script_.get(), arguments);
  return Outcome::kDone;
}

}  // namespace sotd::native

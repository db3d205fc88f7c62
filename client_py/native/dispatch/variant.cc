#include "client_py/native/dispatch/variant.h"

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
  if (arguments.size() != 5 || (arguments[1] != Py_None && !IsGraph(arguments[1]))) {
    Raise(PyExc_TypeError, "Variant() takes guards, a graph, its inputs, a script and its inputs");
  }
  const Guards& guards = Boxed<Guards>::Checked(arguments[0]);
  guards_ = Ref::Borrow(arguments[0]);
  if (arguments[1] != Py_None) graph_ = Ref::Borrow(arguments[1]);
  graph_inputs_ = NodeNumbers(arguments[2], guards);
  if (arguments[3] != Py_None) script_ = Ref::Borrow(arguments[3]);
  script_inputs_ = NodeNumbers(arguments[4], guards);
}

Variant::Outcome Variant::Try(Objects roots, Ref& result) const {
  std::vector<Ref> values;
  if (!Boxed<Guards>::Of(guards_.get()).Check(roots, values)) return Outcome::kMiss;
  if (!script_) return Outcome::kFallback;

  std::vector<PyObject*> arguments;
  arguments.reserve(graph_inputs_.size() + script_inputs_.size() + 1);
  std::vector<Ref> outputs;
  Gather(values, graph_inputs_, arguments);
  if (graph_ && !RunGraph(graph_.get(), arguments, outputs)) return Outcome::kGraphRaised;

  Gather(values, script_inputs_, arguments);
  for (const Ref& output : outputs) arguments.push_back(output.get());
  result = Call(script_.get(), arguments);
  return Outcome::kDone;
}

}  // namespace sotd::native

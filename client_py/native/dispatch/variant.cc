#include "client_py/native/dispatch/variant.h"

#include <array>
#include <optional>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/deferred_error.h"
#include "client_py/native/plan/graph.h"
#include "client_py/native/plan/room.h"

namespace sotd::native {
namespace {

PyObject* CountUnpinnedGuards(PyObject* self, void* /*closure*/) {
  return PyLong_FromSize_t(Boxed<Variant>::Of(self).guards().unpinned_count());
}

PyObject* CountRunsOfVariant(PyObject* self, void* /*closure*/) {
  return PyLong_FromLongLong(Boxed<Variant>::Of(self).runs());
}

PyObject* SecondsOfBreak(PyObject* self, void* /*closure*/) {
  const Account& account = *Boxed<Variant>::Of(self).account();
  return PyFloat_FromDouble(1e-9 *
                            static_cast<double>(account.Of(static_cast<size_t>(Part::kBreaks))));
}

}  // namespace

Variant::Variant(Objects arguments) {
  if (arguments.size() != 6) {
    Raise(PyExc_TypeError,
          "Variant() takes guards, a graph, its inputs, a script, its inputs and a flag");
  }
  std::vector<size_t> inputs;
  for (const Ref& node : Items(arguments[2])) inputs.push_back(AsInt(node.get()));
  graph_input_count_ = inputs.size();
  for (const Ref& node : Items(arguments[4])) inputs.push_back(AsInt(node.get()));
  guards_ = std::make_unique<PinnedGuards>(Ref::Borrow(arguments[0]), std::move(inputs));
  if (arguments[1] != Py_None) graph_ = Ref::Borrow(arguments[1]);
  if (arguments[3] != Py_None) script_ = Ref::Borrow(arguments[3]);
  ends_in_glance_ = arguments[5] == Py_True;
}

bool Variant::Compute(PyObject* variant, Objects roots, Objects inputs, PyObject* observer,
                      std::vector<Ref>& outputs) const {
  if (observer == nullptr && !graph_) return true;
  if (observer == nullptr && IsGraph(graph_.get()))
    return RunGraph(graph_.get(), inputs, outputs, ends_in_glance_);
  SettleAll();
  std::optional<Booking> booking;  // A Graph keeps its own time.
  if (graph_ && !IsGraph(graph_.get())) booking.emplace(Part::kPaddle, account_);
  const Ref results =
      observer == nullptr
          ? Call(Attribute(graph_.get(), "run").get(), inputs)
          : Call(observer, std::array{variant, TupleOf(roots).get(), TupleOf(inputs).get()});
  if (results.get() == Py_None) return false;
  outputs = Items(results.get());
  return true;
}

Variant::Outcome Variant::Try(PyObject* variant, Objects roots, PyObject* observer, Ref& result) {
  Variant& self = Boxed<Variant>::Checked(variant);
  Findings found;
  if (!self.guards_->Check(roots, found)) return Outcome::kMiss;
  ++self.runs_;
  if (!self.script_) return Outcome::kFallback;

  std::vector<PyObject*>& arguments = found.wanted;
  std::vector<Ref> outputs;
  const Objects inputs = Objects(arguments).first(self.graph_input_count_);
  if (!self.Compute(variant, roots, inputs, observer, outputs)) return Outcome::kGraphRaised;
  for (const Ref& output : outputs) arguments.push_back(output.get());
  result = CallScript(self.script_.get(), Objects(arguments).subspan(self.graph_input_count_));
  return Outcome::kDone;
}

void AddVariants(PyObject* module) {
  static PyGetSetDef members[] = {{"unpinned_guards", CountUnpinnedGuards},
                                  {"runs", CountRunsOfVariant},
                                  {"break_seconds", SecondsOfBreak},
                                  {}};
  Boxed<Variant>::AddType(module, "sotd._native.Variant", {{Py_tp_getset, members}});
}

}  // namespace sotd::native

#include "client_py/native/plan/histories.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "client_py/native/plan/flags.h"
#include "client_py/native/plan/python_backward.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

// (the number of targets, *targets, *others)
PyObject* AreApart(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return Guarded([&] {
    if (count < 1) Raise(PyExc_TypeError, "it takes the number of targets");
    const std::vector<shim::TensorObject> tensors(arguments + 1, arguments + count);
    const auto targets = std::min<size_t>(AsInt(arguments[0]), tensors.size());
    // Under a switch Paddle may have other rules, and hooks would see the trial.
    const bool holds =
        HasShim() && !AreKernelsWatched() && !HasSavedTensorHooks() &&
        std::ranges::all_of(tensors, [](void* each) { return TheShim().IsTensor(each); }) &&
        TheShim().histories().AreApart(std::span(tensors).first(targets),
                                       std::span(tensors).subspan(targets));
    return Ref::Borrow(holds ? Py_True : Py_False);
  });
}

PyObject* Reaches(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] {
    PyObject* start = nullptr;
    PyObject* ends = nullptr;
    if (PyArg_ParseTuple(arguments, "OO", &start, &ends) == 0) throw PythonError();
    const shim::TensorObject tensor = TensorIn(start);
    const std::vector<bool> reached = TheShim().histories().Reaches(tensor, TensorsIn(ends));
    return ListOf(reached.size(), [&](size_t i) { return PyBool_FromLong(reached[i] ? 1 : 0); });
  });
}

PyObject* Differentiate(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] {
    PyObject* roots = nullptr;
    PyObject* seeds = nullptr;
    PyObject* targets = nullptr;
    PyObject* stops = nullptr;
    int creates_graph = 0;
    if (PyArg_ParseTuple(arguments, "OOOOp", &roots, &seeds, &targets, &stops, &creates_graph) == 0)
      throw PythonError();
    const std::array lists = {TensorsIn(roots), TensorsIn(seeds, /*allows_none=*/true),
                              TensorsIn(targets), TensorsIn(stops)};
    if (lists[0].empty() || lists[0].size() != lists[1].size())
      Raise(PyExc_ValueError, "it takes some roots, and a seed or None for each");
    const std::vector<shim::TensorObject> gradients = TheShim().histories().Differentiate(
        {lists[0], lists[1], lists[2], lists[3], creates_graph != 0});
    return ListOf(gradients.size(), [&](size_t i) {
      return gradients[i] != nullptr ? static_cast<PyObject*>(gradients[i]) : Py_NewRef(Py_None);
    });
  });
}

PyObject* Relayed(PyObject* /*module*/, PyObject* tensor) {
  return Guarded([&] {
    const shim::TensorObject checked = TensorIn(tensor);
    return Ref::Checked(static_cast<PyObject*>(TheShim().histories().NewRelayed(checked)));
  });
}

PyObject* AskWhetherInBackward(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(IsInBackward() ? 1 : 0);
}

}  // namespace

void AddHistoryQueries(PyObject* module) {
  static PyMethodDef functions[] = {FastMethod("are_apart", AreApart),
                                    {"reaches", Reaches, METH_VARARGS},
                                    {"differentiate", Differentiate, METH_VARARGS},
                                    {"relayed", Relayed, METH_O},
                                    {"is_in_backward", AskWhetherInBackward, METH_NOARGS},
                                    {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

#include "client_py/native/facts/bindings.h"

#include <array>
#include <vector>

#include "client_py/native/boxed.h"
#include "client_py/native/facts/collisions.h"
#include "client_py/native/facts/guards.h"
#include "client_py/native/facts/handles.h"

namespace sotd::native {
namespace {

Ref ListOfValues(std::vector<Ref>& values, PyObject* missing) {
  Ref list = Ref::Checked(PyList_New(std::ssize(values)));
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    PyList_SET_ITEM(list.get(), i, values[i] ? values[i].release() : Py_NewRef(missing));
  }
  return list;
}

PyObject* CheckGuards(PyObject* self, PyObject* roots) {
  return Guarded([&] {
    if (!PyTuple_Check(roots)) Raise(PyExc_TypeError, "the roots must be a tuple");
    std::vector<Ref> values;
    if (!Boxed<Guards>::Of(self).Check(ItemsOfTuple(roots), values)) return Ref::Borrow(Py_None);
    return ListOfValues(values, Py_None);
  });
}

// first_failure(roots, missing): the values up to the first node that fails; none if all pass.
PyObject* FindFirstFailure(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject* roots = nullptr;
    PyObject* missing = nullptr;
    if (PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &roots, &missing) == 0)
      throw PythonError();
    std::vector<Ref> values;
    if (Boxed<Guards>::Of(self).Check(ItemsOfTuple(roots), values)) values.clear();
    return ListOfValues(values, missing);
  });
}

// read(how, key, missing, *operands)
PyObject* ReadOnce(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return Guarded([&] {
    if (count < 3) Raise(PyExc_TypeError, "read() takes at least 3 arguments");
    const Objects operands(arguments + 3, count - 3);
    const Ref found =
        Follow(CheckedRead(AsInt(arguments[0]), operands.size()), operands, arguments[1]);
    return found ? found : Ref::Borrow(arguments[2]);
  });
}

PyObject* InstanceDict(PyObject* /*module*/, PyObject* owner) {
  return Guarded([&] {
    const Ref dict = Follow(Read::kDict, std::array{owner}, Py_None);
    return dict ? dict : Ref::Borrow(Py_None);
  });
}

}  // namespace

void AddFacts(PyObject* module) {
  static PyMethodDef methods[] = {{"check", CheckGuards, METH_O, nullptr},
                                  {"first_failure", FindFirstFailure, METH_VARARGS, nullptr},
                                  {}};
  static PyMethodDef functions[] = {
      FastMethod("read", ReadOnce), {"instance_dict", InstanceDict, METH_O, nullptr}, {}};
  AddUndecided(module);
  AddHandles(module);
  Boxed<Guards>::AddType(module, "sotd._native.Guards", {{Py_tp_methods, methods}});
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

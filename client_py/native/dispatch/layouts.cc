#include "client_py/native/dispatch/layouts.h"

#include <algorithm>
#include <string_view>

namespace sotd::native {
namespace {

PyObject* CloneSet(PyObject* /*module*/, PyObject* set) {
  return Guarded([&] {
    if (!PySet_CheckExact(set)) Raise(PyExc_TypeError, "only a set can be cloned");
    Ref clone = Ref::Checked(PySet_New(nullptr));
    const auto& from = *reinterpret_cast<PySetObject*>(set);
    auto& to = *reinterpret_cast<PySetObject*>(clone.get());
    const std::span entries(from.table, from.mask + 1);
    if (entries.size() > PySet_MINSIZE) {
      auto* table = static_cast<setentry*>(PyMem_Malloc(entries.size_bytes()));
      if (table == nullptr) throw std::bad_alloc();
      to.table = table;
    }
    std::ranges::copy(entries, to.table);
    for (const setentry& entry : entries) {
      if (entry.hash != -1) Py_XINCREF(entry.key);  // That hash marks a member that was removed.
    }
    to.fill = from.fill;
    to.used = from.used;
    to.mask = from.mask;
    return clone;
  });
}

PyObject* ResultInLink(PyObject* /*module*/, PyObject* link) {
  return Guarded([&] {
    const PyTypeObject* type = Py_TYPE(link);
    if (type->tp_name != std::string_view("functools._lru_list_elem"))
      Raise(PyExc_TypeError, "expected an entry of an lru_cache");
    const size_t last_field = type->tp_basicsize / sizeof(PyObject*) - 1;
    return Ref::Borrow(reinterpret_cast<PyObject**>(link)[last_field]);
  });
}

}  // namespace

void AddLayouts(PyObject* module) {
  static PyMethodDef functions[] = {
      {"clone_set", CloneSet, METH_O}, {"result_in_link", ResultInLink, METH_O}, {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

#pragma once

// Python types whose instances each hold one C++ object.

#include <new>
#include <span>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// `Contents` has a constructor from the call's arguments, and `Traverse`, which visits each Ref
// that can be part of a cycle.
template <typename Contents>
class Boxed {
 public:
  static bool Holds(PyObject* object) { return PyObject_TypeCheck(object, type_) != 0; }
  static Contents& Of(PyObject* object) { return reinterpret_cast<Boxed*>(object)->contents_; }
  static Contents& Checked(PyObject* object) {
    if (!Holds(object)) Raise(PyExc_TypeError, std::string("expected a ") + type_->tp_name);
    return Of(object);
  }

  static Ref Make(PyTypeObject* type, Contents contents) {
    Ref self = Ref::Checked(type->tp_alloc(type, 0));
    new (&Of(self.get())) Contents(std::move(contents));
    return self;
  }

  // `name` is qualified, and lives forever.
  static void AddType(PyObject* module, const char* name, std::vector<PyType_Slot> slots = {}) {
    slots.insert(slots.end(), {{Py_tp_new, reinterpret_cast<void*>(New)},
                               {Py_tp_dealloc, reinterpret_cast<void*>(Deallocate)},
                               {Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                               {Py_tp_clear, reinterpret_cast<void*>(Clear)},
                               {0, nullptr}});
    PyType_Spec spec = {
        name, sizeof(Boxed), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
        slots.data()};
    type_ = reinterpret_cast<PyTypeObject*>(Ref::Checked(PyType_FromSpec(&spec)).release());
    if (PyModule_AddType(module, type_) < 0) throw PythonError();
  }

 private:
  static PyObject* New(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    return Guarded([&] { return Make(type, Contents(ItemsOfTuple(arguments))); });
  }

  static void Deallocate(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Of(self).~Contents();
    type->tp_free(self);
    Py_DECREF(type);
  }

  static int Traverse(PyObject* self, visitproc visit, void* state) {
    int result = visit(reinterpret_cast<PyObject*>(Py_TYPE(self)), state);
    Of(self).Traverse([&](const Ref& member) {
      if (result == 0 && member) result = visit(member.get(), state);
    });
    return result;
  }

  static int Clear(PyObject* self) {
    Of(self).Traverse([](Ref& member) { member = Ref(); });
    return 0;
  }

  static inline PyTypeObject* type_ = nullptr;

  PyObject head_;
  Contents contents_;
};

}  // namespace sotd::native

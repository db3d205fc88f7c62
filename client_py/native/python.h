#pragma once

// Ownership of Python objects, and the passage of errors between Python and C++.

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sotd::native {

// Thrown while a Python exception is set. `Guarded` turns it back into a null result.
struct PythonError {};

// Owns one reference, or none. Needs the GIL.
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref Steal(PyObject* object) { return Ref(object); }
  static Ref Borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  // Takes the result of a C API call, and throws if the call failed.
  static Ref Checked(PyObject* object) {
    if (object == nullptr) throw PythonError();
    return Ref(object);
  }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  explicit Ref(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

[[noreturn]] inline void Raise(PyObject* type, const std::string& message) {
  PyErr_SetString(type, message.c_str());
  throw PythonError();
}

// Runs `body`, which returns a Ref, at the boundary where Python calls in.
template <typename Body>
PyObject* Guarded(Body&& body) noexcept {
  try {
    return body().release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return nullptr;
  }
}

// Makes a call of Python's that may let go of the GIL. An interpreter that is exiting ends a daemon
// thread there, by unwinding it, which would run our destructors without the GIL and then abort the
// process. So the thread waits for the end instead, as it does from Python 3.14 on.
template <typename Function, typename... Arguments>
auto Yielding(Function function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

inline Ref Attribute(PyObject* object, const char* name) {
  return Ref::Checked(PyObject_GetAttrString(object, name));
}

inline int64_t AsInt(PyObject* object) {
  const int64_t value = PyLong_AsLongLong(object);
  if (value == -1 && PyErr_Occurred() != nullptr) throw PythonError();
  return value;
}

inline PyTypeObject* AsType(PyObject* object) { return reinterpret_cast<PyTypeObject*>(object); }

using Objects = std::span<PyObject* const>;

inline Objects ItemsOfTuple(PyObject* tuple) {
  return {&PyTuple_GET_ITEM(tuple, 0), static_cast<size_t>(PyTuple_GET_SIZE(tuple))};
}

inline Ref TupleOf(Objects items) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i]));
  }
  return tuple;
}

inline Ref Call(PyObject* callee, Objects arguments) {
  return Ref::Checked(
      Yielding(PyObject_Vectorcall, callee, arguments.data(), arguments.size(), nullptr));
}

// An attribute of a module, imported on first use and kept for good. As a static it needs no lock,
// which would be held while the import lets go of the GIL.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}

  PyObject* get() {
    if (object_ == nullptr) {
      object_ =
          Attribute(Ref::Checked(Yielding(PyImport_ImportModule, module_)).get(), name_).release();
    }
    return object_;
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* object_ = nullptr;
};

inline std::vector<Ref> Items(PyObject* iterable) {
  const Ref tuple = Ref::Checked(PySequence_Tuple(iterable));
  std::vector<Ref> items;
  items.reserve(PyTuple_GET_SIZE(tuple.get()));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple.get()); ++i) {
    items.push_back(Ref::Borrow(PyTuple_GET_ITEM(tuple.get(), i)));
  }
  return items;
}

// `item` gives a new reference, or null with an error set.
template <typename Maker>
Ref ListOf(size_t count, const Maker& item) {
  Ref list = Ref::Checked(PyList_New(static_cast<Py_ssize_t>(count)));
  for (size_t i = 0; i < count; ++i) {
    PyList_SET_ITEM(list.get(), i, Ref::Checked(static_cast<PyObject*>(item(i))).release());
  }
  return list;
}

inline Ref ListOfNumbers(std::span<const int64_t> numbers) {
  return ListOf(numbers.size(), [&](size_t i) { return PyLong_FromLongLong(numbers[i]); });
}

// The row of a table of methods for a function that takes its arguments as an array.
inline PyMethodDef FastMethod(const char* name,
                              PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

}  // namespace sotd::native

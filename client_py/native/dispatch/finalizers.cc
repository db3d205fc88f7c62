#include "client_py/native/dispatch/finalizers.h"

#include <frameobject.h>

#include <array>
#include <cstddef>
#include <memory_resource>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "client_py/native/dispatch/dispatcher.h"
#include "client_py/native/dispatch/switches.h"

namespace sotd::native {
namespace {

constexpr size_t kMostParts = 1000;  // Of one value. The search is made in every call.
constexpr size_t kUsualParts = 128;

// What outlives the calls that use it, and sotd's own objects.
bool IsLeftOut(PyObject* object) {
  static Imported paused("sotd._runtime.paused", "Paused");
  return PyModule_Check(object) || PyCode_Check(object) || PyFrame_Check(object) ||
         IsDispatcher(object) || Py_IS_TYPE(object, AsType(paused.get()));
}

bool IsUsersCallback(PyObject* callback) {
  if (callback == nullptr || !PyFunction_Check(callback)) return callback != nullptr;
  PyObject* module = PyFunction_GET_MODULE(callback);
  const char* name = module != nullptr && PyUnicode_Check(module) ? PyUnicode_AsUTF8(module) : "";
  if (name == nullptr) throw PythonError();
  return !std::string_view(name).starts_with("sotd.");
}

bool HasWeakCallback(PyObject* object) {
  const Py_ssize_t offset = Py_TYPE(object)->tp_weaklistoffset;
  if (offset == 0) return false;
  auto* reference = *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(object) + offset);
  while (reference != nullptr && !IsUsersCallback(reference->wr_callback))
    reference = reference->wr_next;
  return reference != nullptr;
}

bool RunsCodeWhenFreed(PyObject* object) {
  static PyObject* const name = PyUnicode_InternFromString("__del__");
  if (HasWeakCallback(object)) return true;
  if (Py_TYPE(object)->tp_finalize == nullptr) return false;
  if (PyGen_CheckExact(object)) return Attribute(object, "gi_frame").get() != Py_None;
  // What a native finalizer does, such as closing a file, no simulated code can see.
  PyObject* finalizer = _PyType_Lookup(Py_TYPE(object), name);
  return finalizer != nullptr && !Py_IS_TYPE(finalizer, &PyWrapperDescr_Type);
}

// A set of addresses. The usual few need neither an allocation nor a division.
class AddressSet {
 public:
  // Whether it is new.
  bool Insert(PyObject* object) {
    size_t at = (reinterpret_cast<uintptr_t>(object) * 0x9E3779B97F4A7C15) >> (64 - kBits);
    for (; few_[at] != nullptr; at = (at + 1) % few_.size()) {
      if (few_[at] == object) return false;
    }
    if (count_ == few_.size() / 2) return others_.insert(object).second;
    few_[at] = object;
    ++count_;
    return true;
  }

 private:
  static constexpr int kBits = 7;

  std::array<PyObject*, size_t{1} << kBits> few_ = {};
  size_t count_ = 0;
  std::unordered_set<PyObject*> others_;
};

// Looks through a value and what it holds, the nearest parts first.
class PartSearch {
 public:
  PartSearch() { parts_.reserve(kUsualParts); }

  bool FindsFinalizerIn(PyObject* value) {
    parts_.clear();
    met_ = 0;
    Visit(value, this);
    for (size_t next = 0; next < parts_.size();) {
      PyObject* part = parts_[next++].get();
      if (PyList_CheckExact(part) || PyTuple_CheckExact(part) || PyDict_CheckExact(part)) {
        Py_TYPE(part)->tp_traverse(part, Visit, this);  // Most parts, and they need no other test.
        continue;
      }
      if (IsLeftOut(part)) continue;
      if (RunsCodeWhenFreed(part)) return true;
      if (PyFunction_Check(part)) {
        Visit(PyFunction_GET_CLOSURE(part), this);  // Its globals are a module's.
        Visit(PyFunction_GET_DEFAULTS(part), this);
      } else if (PyObject_IS_GC(part) != 0 && !IsLayer(part)) {
        Py_TYPE(part)->tp_traverse(part, Visit, this);
      }
    }
    return false;
  }

 private:
  static int Visit(PyObject* part, void* state) {
    auto& search = *static_cast<PartSearch*>(state);
    if (++search.met_ > kMostParts) return 1;
    if (part == nullptr || PyType_Check(part)) return 0;
    PyTypeObject* type = Py_TYPE(part);
    const bool is_inert =
        !PyType_IS_GC(type) && type->tp_weaklistoffset == 0 && type->tp_finalize == nullptr;
    if (!is_inert && (Py_REFCNT(part) == 1 || search.shared_.Insert(part))) {
      search.parts_.push_back(Ref::Borrow(part));
    }
    return 0;
  }

  // The usual search allocates nothing.
  alignas(Ref) std::array<std::byte, kUsualParts * sizeof(Ref)> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  std::pmr::vector<Ref> parts_{&memory_};
  AddressSet shared_;
  size_t met_ = 0;
};

PyObject* FirstWithFinalizer(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count) {
  return Guarded([&] {
    PartSearch search;
    for (Py_ssize_t i = 0; i < count; ++i) {
      if (search.FindsFinalizerIn(values[i])) return Ref::Checked(PyLong_FromSsize_t(i));
    }
    return Ref::Checked(PyLong_FromLong(-1));
  });
}

}  // namespace

void AddFinalizers(PyObject* module) {
  static PyMethodDef functions[] = {FastMethod("first_with_finalizer", FirstWithFinalizer), {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

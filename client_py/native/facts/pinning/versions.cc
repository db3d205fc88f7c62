#include "client_py/native/facts/pinning/versions.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace sotd::native {
namespace {

// A class gets its version at the first lookup after a change.
bool GiveVersion(PyTypeObject* type) {
  static PyObject* const name = PyUnicode_InternFromString("__doc__");
  _PyType_Lookup(type, name);
#if PY_VERSION_HEX < 0x030D0000
  if (PyType_HasFeature(type, Py_TPFLAGS_VALID_VERSION_TAG) == 0) return false;
#endif
  return type->tp_version_tag != 0;
}

#if PY_VERSION_HEX < 0x030B0000
// `sys._clear_type_cache` takes every class's version, and starts their count again. A class that
// nobody uses stays without one, and so shows that this has happened.
bool LocateRestartOfVersions(Fields& fields) {
  static PyTypeObject* unused = nullptr;
  if (unused == nullptr || unused->tp_version_tag == 0) {
    std::array<PyType_Slot, 1> slots = {};
    PyType_Spec spec = {"sotd._native.Unused", 0, 0, Py_TPFLAGS_DEFAULT, slots.data()};
    unused = AsType(Ref::Checked(PyType_FromSpec(&spec)).release());
  }
  fields.push_back(&unused->tp_version_tag);
  return GiveVersion(unused);
}
#endif

#if PY_VERSION_HEX >= 0x030C0000
// Dicts have no versions of their own. Those that share a count only disturb each other's pins.
uint64_t& ChangeCountOf(const PyObject* dict) {
  static std::array<uint64_t, 1 << 14> counts;
  return counts[reinterpret_cast<uintptr_t>(dict) / 64 % counts.size()];
}

// A dict's death is a change too.
int CountChange(PyDict_WatchEvent /*event*/, PyObject* dict, PyObject* /*key*/,
                PyObject* /*value*/) {
  ++ChangeCountOf(dict);
  return 0;
}
#endif

}  // namespace

bool LocateClassVersion(PyTypeObject* type, Fields& fields) {
#if PY_VERSION_HEX < 0x030B0000
  if (!LocateRestartOfVersions(fields)) return false;
#endif
  fields.push_back(&type->tp_version_tag);
  return GiveVersion(type);
}

bool LocateDictVersion(PyObject* dict, Fields& fields) {
#if PY_VERSION_HEX >= 0x030C0000
  // Python 3.13.0 tells no watcher when an instance changes the values that it shares with its
  // dict.
  const bool is_split = reinterpret_cast<PyDictObject*>(dict)->ma_values != nullptr;
  if (is_split && Py_Version >> 8 == 0x030D00) return false;
  static const int watcher = PyDict_AddWatcher(CountChange);
  if (watcher < 0 || PyDict_Watch(watcher, dict) < 0) {
    PyErr_Clear();  // Others have taken all the watchers.
    return false;
  }
  fields.push_back(&ChangeCountOf(dict));
#else
  fields.push_back(&reinterpret_cast<PyDictObject*>(dict)->ma_version_tag);
#endif
  return true;
}

// `od_state`, which stops its iterators after a change, comes right before its attributes.
void LocateOrderVersion(PyObject* ordered_dict, Fields& fields) {
  const auto* start = reinterpret_cast<const std::byte*>(ordered_dict);
  fields.push_back(start + PyODict_Type.tp_dictoffset - sizeof(size_t));
}

}  // namespace sotd::native

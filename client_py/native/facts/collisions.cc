#include "client_py/native/facts/collisions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace sotd::native {
namespace {

constexpr int kPerturbShift = 5;
constexpr size_t kLinearProbes = 9;  // In a set.

// CPython's `PyDictKeysObject`, which is private. The indices follow it, and then the entries.
class DictKeys {
 public:
  struct Entry {
    Py_hash_t hash;
    PyObject* key;
    PyObject* value;
  };
  static constexpr int64_t kEmpty = -1;

#if PY_MINOR_VERSION == 10
  static bool IsMarkedAsStrings() { return false; }
  size_t size() const { return size_; }
#else
  // The entries of such a table have another form.
  bool IsMarkedAsStrings() const { return kind_ != 0; }
  size_t size() const { return size_t{1} << log2_size_; }
#endif

  // Negative for a slot that has no entry.
  int64_t IndexAt(size_t slot) const {
    const void* indices = this + 1;
    switch (IndexBytes()) {
      case 1:
        return static_cast<const int8_t*>(indices)[slot];
      case 2:
        return static_cast<const int16_t*>(indices)[slot];
      case 4:
        return static_cast<const int32_t*>(indices)[slot];
      default:
        return static_cast<const int64_t*>(indices)[slot];
    }
  }

  const Entry& EntryAt(int64_t index) const {
    const auto* indices = reinterpret_cast<const std::byte*>(this + 1);
    return reinterpret_cast<const Entry*>(indices + size() * IndexBytes())[index];
  }

 private:
  size_t IndexBytes() const {
    return size() <= UINT8_MAX ? 1 : size() <= UINT16_MAX ? 2 : size() <= UINT32_MAX ? 4 : 8;
  }

  [[maybe_unused]] Py_ssize_t references_;
#if PY_MINOR_VERSION == 10
  Py_ssize_t size_;
  [[maybe_unused]] void* lookup_;
#else
  uint8_t log2_size_;
  [[maybe_unused]] uint8_t log2_index_bytes_;
  uint8_t kind_;
  [[maybe_unused]] uint32_t version_;
#endif
  [[maybe_unused]] Py_ssize_t usable_;
  [[maybe_unused]] Py_ssize_t entry_count_;
};

bool ComparesInPython(PyObject* key) {
  static PyObject* const name = PyUnicode_InternFromString("__eq__");
  if (PyUnicode_CheckExact(key) || PyLong_CheckExact(key)) return false;
  PyObject* method = _PyType_Lookup(Py_TYPE(key), name);
  if (method == nullptr || PyFrozenSet_Check(key)) return true;
  const bool is_pybinds =
      PyInstanceMethod_Check(method) && PyCFunction_Check(PyInstanceMethod_GET_FUNCTION(method));
  if (!is_pybinds && !Py_IS_TYPE(method, &PyWrapperDescr_Type)) return true;
  return PyTuple_Check(key) && std::ranges::any_of(ItemsOfTuple(key), ComparesInPython);
}

bool CollidesInDict(const DictKeys& keys, PyObject* key, Py_hash_t hash) {
  size_t perturb = hash;
  for (size_t slot = hash;; slot = slot * 5 + 1 + (perturb >>= kPerturbShift)) {
    const int64_t index = keys.IndexAt(slot & (keys.size() - 1));
    if (index == DictKeys::kEmpty) return false;
    if (index < 0) continue;
    const DictKeys::Entry& entry = keys.EntryAt(index);
    if (entry.key == key) return false;
    if (entry.hash == hash && ComparesInPython(entry.key)) return true;
  }
}

// The first entry that a lookup probes and that is empty, or is one at which it `stops`.
template <typename Predicate>
const setentry& Probe(const PySetObject& set, Py_hash_t hash, const Predicate& stops) {
  const size_t mask = set.mask;
  size_t perturb = hash;
  for (size_t slot = hash & mask;; slot = (slot * 5 + 1 + (perturb >>= kPerturbShift)) & mask) {
    const size_t count = slot + kLinearProbes <= mask ? kLinearProbes + 1 : 1;
    for (const setentry& entry : std::span(set.table + slot, count)) {
      if (entry.key == nullptr || stops(entry)) return entry;
    }
  }
}

bool CollidesInSet(const PySetObject& set, PyObject* key, Py_hash_t hash) {
  const setentry& last = Probe(set, hash, [&](const setentry& entry) {
    return entry.key == key || (entry.hash == hash && ComparesInPython(entry.key));
  });
  return last.key != nullptr && last.key != key;
}

}  // namespace

bool CollidesWithPython(PyObject* table, PyObject* key) {
  const void* keys =
      PyDict_Check(table) ? reinterpret_cast<PyDictObject*>(table)->ma_keys : nullptr;
  const auto* dict = static_cast<const DictKeys*>(keys);
  if (dict != nullptr && dict->IsMarkedAsStrings()) return false;
  const Py_hash_t hash = PyObject_Hash(key);
  if (hash == -1) {
    PyErr_Clear();  // The lookup fails in the same way.
    return false;
  }
  return dict != nullptr ? CollidesInDict(*dict, key, hash)
                         : CollidesInSet(*reinterpret_cast<PySetObject*>(table), key, hash);
}

std::vector<const setentry*> ProbesOf(const PySetObject& set, Py_hash_t hash) {
  std::vector<const setentry*> probes;
  const setentry& empty = Probe(set, hash, [&](const setentry& entry) {
    probes.push_back(&entry);
    return false;
  });
  probes.push_back(&empty);
  return probes;
}

void AddUndecided(PyObject* module) {
  PyType_Slot slots[] = {{}};
  PyType_Spec spec = {"sotd._native.Undecided", 0, 0,
                      Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  undecided_item = Ref::Checked(PyType_FromSpec(&spec)).release();
  if (PyModule_AddType(module, AsType(undecided_item)) < 0) throw PythonError();
}

}  // namespace sotd::native

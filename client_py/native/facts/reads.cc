#include "client_py/native/facts/reads.h"

#include <algorithm>
#include <array>

#include "client_py/native/errors.h"
#include "client_py/native/facts/collisions.h"
#include "client_py/native/facts/metas.h"

namespace sotd::native {
namespace {

// For a read whose failure only means that there is nothing to find.
Ref OrNothing(PyObject* result) {
  if (result == nullptr && PyErr_Occurred() != nullptr) {
    if (!IsPlainFailure()) throw PythonError();
    PyErr_Clear();
  }
  return Ref::Steal(result);
}

Ref DictOfClass(PyTypeObject* type) {
#if PY_VERSION_HEX >= 0x030C0000
  return Ref::Steal(PyType_GetDict(type));
#else
  return Ref::Borrow(type->tp_dict);
#endif
}

PyTypeObject* ThreadLocalType() {
  static Imported local("_thread", "_local");
  return AsType(local.get());
}

Ref DictOf(PyObject* object) {
  static PyObject* const name = PyUnicode_InternFromString("__dict__");
  PyTypeObject* type = Py_TYPE(object);
  if (PyType_Check(object)) return DictOfClass(AsType(object));
  if (IsThreadLocal(type)) return OrNothing(ThreadLocalType()->tp_getattro(object, name));
  return HasInstanceDict(type) ? OrNothing(PyObject_GenericGetDict(object, nullptr)) : Ref();
}

// Null unless the object is a deque.
PyTypeObject* DequeTypeOf(PyObject* object) {
  static Imported deque("collections", "deque");
  return PyObject_TypeCheck(object, AsType(deque.get())) != 0 ? AsType(deque.get()) : nullptr;
}

Ref ItemOf(PyObject* container, PyObject* key) {
  if ((PyDict_Check(container) || PyAnySet_Check(container)) && CollidesWithPython(container, key))
    return Ref::Borrow(undecided_item);
  if (PyDict_Check(container))
    return OrNothing(Py_XNewRef(PyDict_GetItemWithError(container, key)));
  if (PyAnySet_Check(container)) {
    return OrNothing(PySet_Contains(container, key) == 1 ? Py_NewRef(Py_True) : nullptr);
  }
  if (!PyLong_CheckExact(key)) return {};
  if (!PyList_Check(container) && !PyTuple_Check(container)) {
    const PyTypeObject* deque = DequeTypeOf(container);
    if (deque == nullptr) return {};
    return OrNothing(deque->tp_as_sequence->sq_item(container, PyNumber_AsSsize_t(key, nullptr)));
  }
  const Py_ssize_t size = Py_SIZE(container);
  const Py_ssize_t index = PyNumber_AsSsize_t(key, nullptr);
  if (index < -size || index >= size) return {};
  return Ref::Borrow(PySequence_Fast_ITEMS(container)[index < 0 ? index + size : index]);
}

Ref LengthOf(PyObject* container) {
  if (PyDict_Check(container)) return Ref::Checked(PyLong_FromSsize_t(PyDict_GET_SIZE(container)));
  if (PyAnySet_Check(container)) return Ref::Checked(PyLong_FromSsize_t(PySet_GET_SIZE(container)));
  if (!PyList_Check(container) && !PyTuple_Check(container) && DequeTypeOf(container) == nullptr)
    return {};
  return Ref::Checked(PyLong_FromSsize_t(Py_SIZE(container)));
}

// An OrderedDict hashes its keys to walk them, which for other keys could run the user's code.
bool HasOnlyPlainKeys(PyObject* dict) {
  PyObject* key = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, nullptr) != 0;) {
    if (!PyUnicode_CheckExact(key) && !PyLong_CheckExact(key)) return false;
  }
  return true;
}

Ref KeysOf(PyObject* table) {
  PyTypeObject* native = PyODict_Check(table)    ? &PyODict_Type
                         : PyDict_Check(table)   ? &PyDict_Type
                         : PyAnySet_Check(table) ? &PySet_Type
                                                 : nullptr;
  if (native == nullptr || (native == &PyODict_Type && !HasOnlyPlainKeys(table))) return {};
  const Ref iterator = OrNothing(native->tp_iter(table));
  return iterator ? OrNothing(PySequence_Tuple(iterator.get())) : Ref();
}

Ref ValuesOf(PyObject* container) {
  if (PyList_Check(container) || PyTuple_Check(container)) {
    return TupleOf({PySequence_Fast_ITEMS(container), static_cast<size_t>(Py_SIZE(container))});
  }
  std::vector<PyObject*> values;
  if (PyAnySet_Check(container)) {
    values.assign(PySet_GET_SIZE(container), Py_True);
  } else if (PyODict_Check(container)) {
    const Ref keys = KeysOf(container);
    if (!keys) return {};
    for (PyObject* key : ItemsOfTuple(keys.get())) values.push_back(PyDict_GetItem(container, key));
    if (std::ranges::count(values, nullptr) != 0) return {};
  } else if (PyDict_Check(container)) {
    const Ref list = Ref::Checked(PyDict_Values(container));
    return Ref::Checked(PyList_AsTuple(list.get()));
  } else if (const PyTypeObject* deque = DequeTypeOf(container)) {
    return OrNothing(PySequence_Tuple(Ref::Checked(deque->tp_iter(container)).get()));
  } else {
    return {};
  }
  return TupleOf(values);
}

Ref FieldOf(PyObject* object, PyObject* descriptor) {
  const PyTypeObject* kind = Py_TYPE(descriptor);
  if (kind != &PyMemberDescr_Type && kind != &PyGetSetDescr_Type && kind != &PyProperty_Type)
    return {};
  return OrNothing(
      kind->tp_descr_get(descriptor, object, reinterpret_cast<PyObject*>(Py_TYPE(object))));
}

Ref CallOf(Objects operands, PyObject* keywords) {
  const size_t keyword_count = PyTuple_Check(keywords) ? PyTuple_GET_SIZE(keywords) : 0;
  if (keyword_count >= operands.size()) return {};
  return OrNothing(Yielding(PyObject_Vectorcall, operands[0], operands.data() + 1,
                            operands.size() - 1 - keyword_count,
                            keyword_count == 0 ? nullptr : keywords));
}

bool AreDistinct(Objects objects) {
  if (objects.size() == 2) return objects[0] != objects[1];
  std::vector<PyObject*> sorted(objects.begin(), objects.end());
  std::ranges::sort(sorted);
  return std::ranges::adjacent_find(sorted) == sorted.end();
}

Ref Truth(bool value) { return Ref::Borrow(value ? Py_True : Py_False); }

}  // namespace

bool IsThreadLocal(PyTypeObject* type) {
  return type != &PyModule_Type && type != &PyFunction_Type &&
         PyType_IsSubtype(type, ThreadLocalType()) != 0;
}

bool HasInstanceDict(const PyTypeObject* type) {
  return type->tp_dictoffset != 0 || HasManagedDict(type);
}

bool HasManagedDict(const PyTypeObject* type) {
  constexpr uint64_t kManagedDictFlag = 1 << 4;
  return (type->tp_flags & kManagedDictFlag) != 0;
}

Read CheckedRead(int64_t number, size_t operand_count) {
  constexpr std::array<size_t, 16> kLeastOperands = {0, 0, 1, 1, 1, 1, 1, 1,
                                                     1, 2, 1, 1, 1, 2, 2, 1};
  if (number < 0 || number >= std::ssize(kLeastOperands) ||
      operand_count < kLeastOperands[number]) {
    Raise(PyExc_ValueError, "no such read: " + std::to_string(number));
  }
  return static_cast<Read>(number);
}

Ref Follow(Read read, Objects operands, PyObject* key) {
  switch (read) {
    case Read::kRoot:
    case Read::kUnshared:
      return {};
    case Read::kConstant:
      return Ref::Borrow(operands.empty() ? key : operands[0]);
    case Read::kType:
      return Ref::Borrow(reinterpret_cast<PyObject*>(Py_TYPE(operands[0])));
    case Read::kLookup:
      if (!PyType_Check(operands[0]) || !PyUnicode_CheckExact(key)) return {};
      return Ref::Borrow(_PyType_Lookup(AsType(operands[0]), key));
    case Read::kDict:
      return DictOf(operands[0]);
    case Read::kItem:
      return ItemOf(operands[0], KeyOfItem(operands, key));
    case Read::kLength:
      return LengthOf(operands[0]);
    case Read::kKeys:
      return KeysOf(operands[0]);
    case Read::kValues:
      return ValuesOf(operands[0]);
    case Read::kField:
      return FieldOf(operands[0], operands[1]);
    case Read::kDigest: {
      static Imported digest_of("sotd._values.digests", "digest_of");
      return OrNothing(Yielding(PyObject_CallOneArg, digest_of.get(), operands[0]));
    }
    case Read::kMeta:
      return OrNothing(MetaOf(operands[0]));
    case Read::kCall:
      return CallOf(operands, key);
    case Read::kSubtype:
      if (!PyType_Check(operands[0]) || !PyType_Check(operands[1])) return {};
      return Truth(PyType_IsSubtype(AsType(operands[0]), AsType(operands[1])) != 0);
    case Read::kDistinct:
      return Truth(AreDistinct(operands));
  }
  return {};
}

}  // namespace sotd::native

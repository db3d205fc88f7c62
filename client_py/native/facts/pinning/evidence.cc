#include "client_py/native/facts/pinning/evidence.h"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "base/helpers.h"
#include "client_py/native/facts/collisions.h"
#include "client_py/native/plan/room.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

// A getter that only fetches a pointer.
struct PlainGetter {
  const PyTypeObject* owner;
  std::string_view name;
  size_t offset;
};

bool LocateClassMembers(PyObject* type, Fields& fields) {
  return PyType_Check(type) && LocateClassVersion(AsType(type), fields);
}

bool LocateDict(PyObject* owner, Fields& fields) {
  if (PyType_Check(owner)) return LocateClassMembers(owner, fields);
  if (IsThreadLocal(Py_TYPE(owner))) return false;
  if (!HasInstanceDict(Py_TYPE(owner))) return true;
  PyObject** dict = _PyObject_GetDictPtr(owner);
  fields.push_back(static_cast<const void*>(dict));
  return dict != nullptr && *dict != nullptr;
}

bool LocateLength(PyObject* container, Fields& fields) {
  if (PyDict_Check(container)) {
    fields.push_back(&reinterpret_cast<PyDictObject*>(container)->ma_used);
  } else if (PyList_Check(container) || PyTuple_Check(container)) {
    fields.push_back(&reinterpret_cast<PyVarObject*>(container)->ob_size);
  } else {
    return false;
  }
  return true;
}

// A set has no version.
bool LocateMember(PyObject* container, PyObject* text, Fields& fields, std::vector<Ref>& kept) {
  const auto& set = *reinterpret_cast<PySetObject*>(container);
  const Py_hash_t hash = PyObject_Hash(text);
  fields.insert(fields.end(), {static_cast<const void*>(&set.table), &set.mask});
  for (const setentry* entry : ProbesOf(set, hash)) {
    fields.insert(fields.end(), {static_cast<const void*>(&entry->key), &entry->hash});
    if (entry->key == nullptr || entry->hash != hash) continue;
    if (!PyUnicode_CheckExact(entry->key)) return false;
    kept.push_back(Ref::Borrow(entry->key));
    if (PyUnicode_Compare(entry->key, text) == 0) break;
  }
  return true;
}

bool LocateItem(PyObject* container, PyObject* key, Fields& fields, std::vector<Ref>& kept) {
  if (PyUnicode_CheckExact(key)) {
    kept.push_back(Ref::Borrow(key));
    if (PyAnySet_Check(container)) return LocateMember(container, key, fields, kept);
  }
  if (PyDict_Check(container)) return LocateDictVersion(container, fields);
  if (!PyLong_CheckExact(key) || !LocateLength(container, fields)) return false;
  if (PyList_Check(container)) {
    fields.push_back(static_cast<void*>(&reinterpret_cast<PyListObject*>(container)->ob_item));
  }
  const Py_ssize_t size = Py_SIZE(container);
  const Py_ssize_t index = PyNumber_AsSsize_t(key, nullptr);
  if (index < -size || index >= size) return true;
  PyObject** item = PySequence_Fast_ITEMS(container) + (index < 0 ? index + size : index);
  fields.push_back(static_cast<void*>(item));
  return true;
}

bool LocateKeys(PyObject* table, Fields& fields) {
  if (!PyDict_Check(table) || !LocateDictVersion(table, fields)) return false;
  if (PyODict_Check(table)) LocateOrderVersion(table, fields);
  return true;
}

// Negative unless the descriptor only fetches a pointer.
Py_ssize_t OffsetOfField(PyObject* descriptor) {
  if (Py_IS_TYPE(descriptor, &PyMemberDescr_Type)) {
    const PyMemberDef* member = reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member;
    return member->type == T_OBJECT || member->type == T_OBJECT_EX ? member->offset : -1;
  }
  if (!Py_IS_TYPE(descriptor, &PyGetSetDescr_Type)) return -1;
  static const auto kGetters = std::to_array<PlainGetter>({
      {&PyFunction_Type, "__code__", offsetof(PyFunctionObject, func_code)},
      {&PyFunction_Type, "__defaults__", offsetof(PyFunctionObject, func_defaults)},
      {&PyFunction_Type, "__kwdefaults__", offsetof(PyFunctionObject, func_kwdefaults)},
      {&PyCell_Type, "cell_contents", offsetof(PyCellObject, ob_ref)},
      {&PyType_Type, "__mro__", offsetof(PyTypeObject, tp_mro)},
  });
  const char* name = reinterpret_cast<PyGetSetDescrObject*>(descriptor)->d_getset->name;
  for (const PlainGetter& getter : kGetters) {
    if (getter.owner == PyDescr_TYPE(descriptor) && getter.name == name) return getter.offset;
  }
  return -1;
}

bool IsNameOfTensor(PyObject* object, PyObject* descriptor) {
  return Py_IS_TYPE(descriptor, &PyGetSetDescr_Type) &&
         PyUnicode_CompareWithASCIIString(PyDescr_NAME(descriptor), "name") == 0 && HasShim() &&
         TheShim().IsTensor(object);
}

bool LocateField(PyObject* object, PyObject* descriptor, Fields& fields) {
  if (IsNameOfTensor(object, descriptor)) {
    TheShim().LocateName(object, fields);
    return true;
  }
  const Py_ssize_t offset = OffsetOfField(descriptor);
  if (offset < 0 || PyObject_TypeCheck(object, PyDescr_TYPE(descriptor)) == 0) return false;
  fields.push_back(reinterpret_cast<const std::byte*>(object) + offset);
  return true;
}

bool KeepStrings(Objects objects, std::vector<Ref>& kept) {
  if (!std::ranges::all_of(objects, [](PyObject* each) { return PyUnicode_CheckExact(each); })) {
    return false;
  }
  for (PyObject* text : objects) kept.push_back(Ref::Borrow(text));
  return true;
}

bool LocateStrings(PyObject* sequence, Fields& fields, std::vector<Ref>& kept) {
  if (!PyList_Check(sequence) || !LocateClassOf(sequence, fields)) return false;
  const auto& list = *reinterpret_cast<PyListObject*>(sequence);
  const Objects items(list.ob_item, Py_SIZE(sequence));
  fields.insert(fields.end(), {&list.ob_base.ob_size, static_cast<const void*>(&list.ob_item)});
  for (PyObject* const& item : items) fields.push_back(static_cast<const void*>(&item));
  return KeepStrings(items, kept);
}

// A module that has finished loading stays so.
bool LocateModule(Objects call, Fields& fields, std::vector<Ref>& kept) {
  if (call.size() != 2 || !KeepStrings(call.subspan(1), kept)) return false;
  const Ref module = Call(call[0], call.subspan(1));
  PyObject* modules = PyImport_GetModuleDict();
  return module.get() != Py_None && PyDict_CheckExact(modules) &&
         PyDict_GetItem(modules, call[1]) == module.get() && LocateDictVersion(modules, fields);
}

// Most calls read what no field tells. These are the common ones that do not.
bool LocateCall(Objects call, Fields& fields, std::vector<Ref>& kept) {
  static Imported name_of("sotd._values.naming", "name_of");
  const Ref text = Call(name_of.get(), call.first(1));
  if (!PyUnicode_Check(text.get())) return false;
  const std::string_view name = PyUnicode_AsUTF8(text.get());
  if (name == helpers::queries::kLoadedModule) return LocateModule(call, fields, kept);
  if (name == helpers::queries::kStringsIn && call.size() == 2) {
    return LocateStrings(call[1], fields, kept);
  }
  const bool is_pure = name.starts_with("core.is_compiled_with_") ||
                       name.starts_with("_operator.") || name.starts_with("str.");
  return is_pure && KeepStrings(call.subspan(1), kept);
}

}  // namespace

// Another class may have come to lie at the address of one that is not static.
bool LocateClassOf(PyObject* object, Fields& fields) {
  fields.push_back(static_cast<void*>(&object->ob_type));
  PyTypeObject* type = Py_TYPE(object);
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) == 0 || LocateClassVersion(type, fields);
}

bool LocateEvidence(Read read, Objects operands, PyObject* key, Fields& fields,
                    std::vector<Ref>& kept) {
  switch (read) {
    case Read::kConstant:
    case Read::kDistinct:
      return true;
    case Read::kType:
      fields.push_back(static_cast<void*>(&operands[0]->ob_type));
      return true;
    case Read::kLookup:
      return LocateClassOf(operands[0], fields) && LocateClassMembers(operands[0], fields);
    case Read::kSubtype:
      return LocateClassOf(operands[0], fields) && LocateClassMembers(operands[0], fields) &&
             LocateClassOf(operands[1], fields);
    case Read::kDict:
      return LocateClassOf(operands[0], fields) && LocateDict(operands[0], fields);
    case Read::kItem:
      return LocateClassOf(operands[0], fields) &&
             LocateItem(operands[0], KeyOfItem(operands, key), fields, kept);
    case Read::kLength:
      return LocateClassOf(operands[0], fields) && LocateLength(operands[0], fields);
    case Read::kKeys:
      return LocateClassOf(operands[0], fields) && LocateKeys(operands[0], fields);
    case Read::kField:
      return LocateClassOf(operands[0], fields) && LocateField(operands[0], operands[1], fields);
    case Read::kMeta:
      return LocateClassOf(operands[0], fields) && HasShim() && TheShim().IsTensor(operands[0]) &&
             RoomOf(operands[0]) == nullptr && TheShim().LocateMeta(operands[0], fields);
    case Read::kCall:
      return LocateCall(operands, fields, kept);
    case Read::kRoot:
    case Read::kValues:
    case Read::kDigest:
    case Read::kUnshared:
      return false;
  }
  return false;
}

}  // namespace sotd::native

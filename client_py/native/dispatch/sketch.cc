#include "client_py/native/dispatch/sketch.h"

#include <algorithm>
#include <array>

#include "client_py/native/dispatch/switches.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

constexpr size_t kMostStrokes = 256;
constexpr size_t kMostSketchedLayers = 1024;

bool IsPlainConstant(PyObject* value) {
  return value == Py_None || PyBool_Check(value) || PyLong_CheckExact(value) ||
         PyFloat_CheckExact(value) || PyUnicode_CheckExact(value);
}

// Through Paddle's own getters, whatever the tensor's class overrides. Empty if one fails.
Ref DtypeAndShape(PyObject* tensor) {
  static PyObject* const kNames[] = {PyUnicode_InternFromString("dtype"),
                                     PyUnicode_InternFromString("shape")};
  std::array<Ref, 2> found;
  for (size_t i = 0; i < found.size(); ++i) {
    PyObject* getter = PyDict_GetItem(TensorTypeIfAttached()->tp_dict, kNames[i]);
    if (getter == nullptr || !Py_IS_TYPE(getter, &PyGetSetDescr_Type)) return {};
    found[i] = Ref::Steal(PyGetSetDescr_Type.tp_descr_get(getter, tensor, nullptr));
    if (!found[i]) {
      PyErr_Clear();
      return {};
    }
  }
  return TupleOf(std::array{found[0].get(), found[1].get()});
}

}  // namespace

void Sketch::Draw(PyObject* positional, PyObject* keywords) {
  size_ = 0;
  if (!Add(positional) || !Add(keywords == nullptr ? Py_None : keywords)) size_ = 0;
}

bool Sketch::Add(PyObject* value) {
  if (size_ == kMostStrokes) return false;
  if (size_ == strokes_.size()) strokes_.emplace_back();
  Stroke& stroke = strokes_[size_++];
  if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
    stroke.kind = PyList_CheckExact(value) ? Stroke::Kind::kList : Stroke::Kind::kTuple;
    stroke.count = PySequence_Fast_GET_SIZE(value);
    return std::ranges::all_of(Objects(PySequence_Fast_ITEMS(value), stroke.count),
                               [&](PyObject* item) { return Add(item); });
  }
  if (IsPlainConstant(value)) {
    stroke.kind = Stroke::Kind::kConstant;
    stroke.object = Ref::Borrow(value);
    return true;
  }
  if (PyDict_CheckExact(value)) {
    stroke.kind = Stroke::Kind::kDict;
    stroke.count = PyDict_GET_SIZE(value);
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item) != 0;) {
      if (!IsPlainConstant(key) || !Add(key) || !Add(item)) return false;
    }
    return true;
  }
  PyTypeObject* tensor_type = TensorTypeIfAttached();
  if (tensor_type == nullptr || PyObject_TypeCheck(value, tensor_type) == 0) return false;
  stroke.kind = Stroke::Kind::kTensor;
  if (HasShim() && TheShim().ReadLayout(value, stroke.layout)) return true;

  // A collection could run a finaliser that calls the function again, and so draws over this.
  const bool collects = PyGC_Disable() != 0;
  stroke.kind = Stroke::Kind::kTensorByPython;
  stroke.object = DtypeAndShape(value);
  if (collects) PyGC_Enable();
  return static_cast<bool>(stroke.object);
}

Ref Sketch::ToPython(PyObject* spec) const {
  if (size_ == 0) return Ref::Borrow(Py_None);
  const Sketch copy = *this;  // While `spec` runs, another thread may draw.
  size_t next = 0;
  const Ref positional = copy.Build(next, spec);
  return TupleOf(std::array{positional.get(), copy.Build(next, spec).get()});
}

Ref Sketch::Build(size_t& next, PyObject* spec) const {
  const Stroke& stroke = strokes_[next++];
  if (stroke.kind == Stroke::Kind::kConstant) return stroke.object;
  if (stroke.kind == Stroke::Kind::kTensorByPython) {
    return Call(spec, ItemsOfTuple(stroke.object.get()));
  }
  if (stroke.kind == Stroke::Kind::kTensor) {
    const Ref shape = Ref::Checked(PyList_New(stroke.layout.rank));
    for (int axis = 0; axis < stroke.layout.rank; ++axis) {
      PyList_SET_ITEM(shape.get(), axis,
                      Ref::Checked(PyLong_FromLongLong(stroke.layout.shape[axis])).release());
    }
    return Ref::Checked(PyObject_CallFunction(spec, "iO", stroke.layout.dtype, shape.get()));
  }
  if (stroke.kind == Stroke::Kind::kDict) {
    Ref dict = Ref::Checked(PyDict_New());
    for (Py_ssize_t i = 0; i < stroke.count; ++i) {
      const Ref key = Build(next, spec);
      if (PyDict_SetItem(dict.get(), key.get(), Build(next, spec).get()) < 0) throw PythonError();
    }
    return dict;
  }
  Ref items = Ref::Checked(stroke.kind == Stroke::Kind::kList ? PyList_New(stroke.count)
                                                              : PyTuple_New(stroke.count));
  for (Py_ssize_t i = 0; i < stroke.count; ++i) {
    PySequence_Fast_ITEMS(items.get())[i] = Build(next, spec).release();
  }
  return items;
}

Sketch& Sketches::Of(PyObject* layer_or_null) {
  if (layer_or_null == nullptr) return other_;
  const Ref key = Ref::Checked(PyWeakref_NewRef(layer_or_null, nullptr));  // The same each time.
  if (of_layers_.size() > kMostSketchedLayers) of_layers_.clear();
  return of_layers_.try_emplace(key.get(), key, Sketch()).first->second.second;
}

}  // namespace sotd::native

#include "client_py/native/dispatch/switches.h"

#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

// A bool that Paddle keeps in a dict.
struct Switch {
  PyObject* dict = nullptr;
  PyObject* key = nullptr;

  bool Is(PyObject* value) const { return dict != nullptr && PyDict_GetItem(dict, key) == value; }
};

// Set once, and never released.
PyTypeObject* attached_layer_type = nullptr;
PyTypeObject* attached_tensor_type = nullptr;
Switch to_static_switch;
Switch profiler_switch;

bool is_explaining = false;

// attach_paddle(Layer, Tensor, enabled, profiling), where each of the last two is (dict, key).
PyObject* AttachPaddle(PyObject* /*module*/, PyObject* arguments) {
  PyTypeObject* layer = nullptr;
  PyTypeObject* tensor = nullptr;
  Switch enabled;
  Switch profiling;
  if (PyArg_ParseTuple(arguments, "O!O!(O!U)(O!U)", &PyType_Type, &layer, &PyType_Type, &tensor,
                       &PyDict_Type, &enabled.dict, &enabled.key, &PyDict_Type, &profiling.dict,
                       &profiling.key) == 0) {
    return nullptr;
  }
  Py_INCREF(arguments);
  attached_layer_type = layer;
  attached_tensor_type = tensor;
  to_static_switch = enabled;
  profiler_switch = profiling;
  Py_RETURN_NONE;
}

PyObject* SetExplaining(PyObject* /*module*/, PyObject* value) {
  is_explaining = value == Py_True;
  Py_RETURN_NONE;
}

PyObject* AskWhetherExplaining(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(static_cast<int>(is_explaining));
}

PyObject* AskForSavedTensorHooks(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(static_cast<int>(HasSavedTensorHooks()));
}

// What queries.paddle_modes gives in dynamic mode, or None without the shim.
PyObject* AskForEagerModes(PyObject* /*module*/, PyObject* /*unused*/) {
  if (!HasShim()) Py_RETURN_NONE;
  const auto truth = [](bool value) { return value ? Py_True : Py_False; };
  return PyTuple_Pack(3, truth(TheShim().RecordsGradients()), truth(TheShim().UsesStrideKernels()),
                      truth(TheShim().MixesPrecision()));
}

}  // namespace

bool AreMarksEnabled() { return !to_static_switch.Is(Py_False); }

bool IsObserved() { return is_explaining || profiler_switch.Is(Py_True); }

bool IsLayer(PyObject* object) {
  return attached_layer_type != nullptr && PyObject_TypeCheck(object, attached_layer_type) != 0;
}

PyTypeObject* TensorTypeIfAttached() { return attached_tensor_type; }

void AddSwitches(PyObject* module) {
  static PyMethodDef functions[] = {{"attach_paddle", AttachPaddle, METH_VARARGS},
                                    {"set_explaining", SetExplaining, METH_O},
                                    {"is_explaining", AskWhetherExplaining, METH_NOARGS},
                                    {"has_saved_tensor_hooks", AskForSavedTensorHooks, METH_NOARGS},
                                    {"eager_modes", AskForEagerModes, METH_NOARGS},
                                    {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

#include "client_py/native/plan/tensors.h"

#include <dlfcn.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "client_py/native/plan/callbacks.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {
namespace {

// Set together, once, and never released.
const shim::Shim* loaded_shim = nullptr;
PyGetSetDef* stop_gradient_property = nullptr;

}  // namespace

bool StopsGradient(PyObject* tensor) {
  if (loaded_shim->IsBare(tensor)) return true;
  const Ref flag =
      Ref::Checked(stop_gradient_property->get(tensor, stop_gradient_property->closure));
  return flag.get() == Py_True;
}

void StopGradient(PyObject* tensor) {
  if (stop_gradient_property->set(tensor, Py_True, stop_gradient_property->closure) != 0)
    throw PythonError();
}

void LoadShim(const char* path) {
  const Ref tensor_type = CallBack("resolve", Ref::Checked(PyUnicode_FromString("Tensor")).get());
  Ref property = Attribute(tensor_type.get(), "stop_gradient");
  if (!Py_IS_TYPE(property.get(), &PyGetSetDescr_Type)) {
    throw std::runtime_error("Tensor.stop_gradient has been replaced");
  }
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, shim::kEntryName);
  if (entry == nullptr) throw std::runtime_error(dlerror());
  stop_gradient_property = reinterpret_cast<PyGetSetDescrObject*>(property.release())->d_getset;
  loaded_shim = reinterpret_cast<shim::Entry*>(entry)();
}

bool HasShim() { return loaded_shim != nullptr; }

const shim::Shim& TheShim() { return *loaded_shim; }

bool HasSavedTensorHooks() { return HasShim() && loaded_shim->HasSavedTensorHooks(); }

shim::TensorObject TensorIn(PyObject* object) {
  if (!HasShim() || !loaded_shim->IsTensor(object))
    Raise(PyExc_TypeError, "it takes tensors, and needs the shim");
  return object;
}

std::vector<shim::TensorObject> TensorsIn(PyObject* sequence, bool allows_none) {
  std::vector<shim::TensorObject> tensors;
  for (const Ref& item : Items(sequence))
    tensors.push_back(allows_none && item.get() == Py_None ? nullptr : TensorIn(item.get()));
  return tensors;
}

void* DataOf(PyObject* tensor) {
  void* data = nullptr;
  if (!HasShim()) {
    data = PyLong_AsVoidPtr(CallBack("address_of", tensor).get());
  } else if (!loaded_shim->IsTensor(tensor) || !loaded_shim->ReadData(tensor, data)) {
    Raise(PyExc_ValueError, "a region needs a dense tensor that holds data on the CPU");
  }
  return data;
}

void* RowsOf(PyObject* tensor) {
  const int64_t* rows =
      HasShim() && loaded_shim->IsTensor(tensor) ? loaded_shim->RowsOf(tensor) : nullptr;
  if (rows == nullptr) Raise(PyExc_ValueError, "a region needs the rows of a sparse tensor");
  return const_cast<int64_t*>(rows);
}

void BumpVersion(PyObject* tensor) {
  if (HasShim()) return loaded_shim->BumpVersion(tensor);
  Ref::Checked(PyObject_CallMethod(tensor, "_bump_inplace_version", nullptr));
}

int64_t VersionOf(PyObject* tensor) {
  if (HasShim()) return loaded_shim->VersionOf(tensor);
  return AsInt(Attribute(tensor, "inplace_version").get());
}

TensorMaker::TensorMaker(std::string dtype, std::vector<Number> shape)
    : dtype_(std::move(dtype)), shape_(std::move(shape)) {
  if (shape_.size() > shim::Layout::kMaxRank)
    throw std::runtime_error("a tensor has too many axes");
  if (!HasShim()) return;
  shim_dtype_ = loaded_shim->DtypeNamed(dtype_);
  element_bytes_ =
      AsInt(CallBack("size_of", Ref::Checked(PyUnicode_FromString(dtype_.c_str())).get()).get());
}

size_t TensorMaker::ElementCount(const Numbers& numbers) const {
  size_t count = 1;
  for (const Number size : shape_) count *= numbers[size];
  return count;
}

TensorMaker::Sizes TensorMaker::SizesFor(const Numbers& numbers) const {
  Sizes sizes{};
  for (size_t axis = 0; axis < shape_.size(); ++axis) sizes[axis] = numbers[shape_[axis]];
  return sizes;
}

Ref TensorMaker::Over(std::shared_ptr<std::byte> data, size_t bytes, const Numbers& numbers) const {
  const Sizes sizes = SizesFor(numbers);
  return Ref::Checked(static_cast<PyObject*>(loaded_shim->NewTensor(
      shim_dtype_.value_or(0), std::span(sizes).first(shape_.size()), std::move(data), bytes)));
}

Ref TensorMaker::MakeWithoutData(const Numbers& numbers) const {
  return Over(AllocateBlock(1), ElementCount(numbers) * element_bytes_, numbers);
}

Ref TensorMaker::Make(const Numbers& numbers) const {
  if (shim_dtype_.has_value()) {
    const size_t bytes = ElementCount(numbers) * element_bytes_;
    return Over(AllocateBlock(bytes), bytes, numbers);
  }
  const Sizes sizes = SizesFor(numbers);
  const Ref shape = Ref::Checked(PyList_New(std::ssize(shape_)));
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    PyList_SET_ITEM(shape.get(), axis, Ref::Checked(PyLong_FromLongLong(sizes[axis])).release());
  }
  return CallBack("empty", shape.get(), Ref::Checked(PyUnicode_FromString(dtype_.c_str())).get());
}

}  // namespace sotd::native

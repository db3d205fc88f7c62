#include "client_py/native/facts/metas.h"

#include <array>
#include <map>
#include <span>

#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

Ref TupleOfInts(std::span<const int64_t> numbers) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(numbers)));
  for (Py_ssize_t i = 0; i < std::ssize(numbers); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, Ref::Checked(PyLong_FromLongLong(numbers[i])).release());
  }
  return tuple;
}

}  // namespace

// A tensor whose sizes vary is read in every call. So the portable way only tells, once, which
// objects stand for its dtype and place.
PyObject* MetaOf(PyObject* tensor) {
  static Imported meta_of("sotd._values.metas", "meta_of");
  static auto& examples = *new std::map<std::array<int, 3>, PyObject*>;

  shim::Layout layout;
  if (!HasShim() || !TheShim().IsTensor(tensor) || !TheShim().ReadLayout(tensor, layout)) {
    return PyObject_CallOneArg(meta_of.get(), tensor);
  }
  const std::array kind = {layout.dtype, layout.place, layout.device};
  const auto known = examples.find(kind);
  if (known == examples.end()) {
    PyObject* meta = PyObject_CallOneArg(meta_of.get(), tensor);
    if (meta != nullptr) examples.try_emplace(kind, Py_NewRef(meta));
    return meta;
  }
  const Objects example = ItemsOfTuple(known->second);
  const Ref shape = TupleOfInts(std::span(layout.shape).first(layout.rank));
  const Ref strides = TupleOfInts(std::span(layout.strides).first(layout.rank));
  PyObject* stop_gradient = StopsGradient(tensor) ? Py_True : Py_False;
  return TupleOf(std::array{example[0], shape.get(), strides.get(), stop_gradient, example[4]})
      .release();
}

}  // namespace sotd::native

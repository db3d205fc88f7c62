#include "client_py/native/facts/metas.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "client_py/native/plan/frozen.h"
#include "client_py/native/plan/room.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

enum MetaPart : uint8_t { kDtype, kShape, kStrides, kStopGradient, kPlace, kIsFrozen };

Ref TupleOfInts(std::span<const int64_t> numbers) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(numbers)));
  for (Py_ssize_t i = 0; i < std::ssize(numbers); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, Ref::Checked(PyLong_FromLongLong(numbers[i])).release());
  }
  return tuple;
}

bool AreInts(PyObject* tuple, std::span<const int64_t> numbers) {
  return std::ranges::equal(ItemsOfTuple(tuple), numbers, {}, AsInt);
}

// The portable way only tells, once, which objects stand for a dtype and a place: this is a meta
// that has them, or null.
PyObject*& ExampleFor(const shim::Layout& layout) {
  static auto& examples = *new std::map<std::array<int, 3>, PyObject*>;
  return examples[{layout.dtype, layout.place, layout.device}];
}

bool ReadLayout(PyObject* object, shim::Layout& layout) {
  if (!HasShim() || !TheShim().IsTensor(object) || !TheShim().ReadLayout(object, layout))
    return false;
  HideRoom(object, layout);
  return true;
}

}  // namespace

PyObject* MetaOf(PyObject* tensor) {
  static Imported meta_of("sotd._values.metas", "meta_of");
  shim::Layout layout;
  if (!ReadLayout(tensor, layout)) return Yielding(PyObject_CallOneArg, meta_of.get(), tensor);
  PyObject*& known = ExampleFor(layout);
  if (known == nullptr) {
    Settle(tensor);
    PyObject* meta = Yielding(PyObject_CallOneArg, meta_of.get(), tensor);
    if (meta != nullptr && TheShim().HasLayout(tensor, layout)) known = Py_NewRef(meta);
    return meta;
  }
  const Objects example = ItemsOfTuple(known);
  const Ref shape = TupleOfInts(std::span(layout.shape).first(layout.rank));
  const Ref strides = TupleOfInts(std::span(layout.strides).first(layout.rank));
  PyObject* stop_gradient = StopsGradient(tensor) ? Py_True : Py_False;
  return TupleOf(std::array{example[kDtype], shape.get(), strides.get(), stop_gradient,
                            example[kPlace], IsFrozen(tensor) ? Py_True : Py_False})
      .release();
}

std::shared_ptr<const KnownMeta> KnownMeta::Of(PyObject* tensor, PyObject* meta) {
  auto known = std::make_shared<KnownMeta>();
  const shim::Layout& layout = known->layout_;
  if (!ReadLayout(tensor, known->layout_) || ExampleFor(layout) == nullptr) return nullptr;
  const Objects example = ItemsOfTuple(ExampleFor(layout));
  const Objects parts = ItemsOfTuple(meta);
  known->stop_gradient_ = parts[kStopGradient] == Py_True;
  known->is_frozen_ = parts[kIsFrozen] == Py_True;
  const bool holds = parts[kDtype] == example[kDtype] && parts[kPlace] == example[kPlace] &&
                     AreInts(parts[kShape], std::span(layout.shape).first(layout.rank)) &&
                     AreInts(parts[kStrides], std::span(layout.strides).first(layout.rank));
  return holds ? known : nullptr;
}

bool KnownMeta::Matches(PyObject* object) const {
  return TheShim().IsTensor(object) && TheShim().HasLayout(object, layout_) &&
         StopsGradient(object) == stop_gradient_ && IsFrozen(object) == is_frozen_;
}

}  // namespace sotd::native

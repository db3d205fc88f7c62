#include "client_py/native/plan/gradients.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "client_py/native/plan/callbacks.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

using Arrival = shim::HeldGradients::Arrival;

bool AreShimTensors(Objects objects) {
  return HasShim() &&
         std::ranges::all_of(objects, [](PyObject* each) { return TheShim().IsTensor(each); });
}

PyObject* Accumulates(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return Guarded([&] {
    if (!AreShimTensors({arguments, arguments + count})) return Ref::Borrow(Py_None);
    Ref answer = Ref::Checked(PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; ++i) {
      const Arrival arrival = TheShim().gradients().ArrivalAt(arguments[i]);
      if (arrival == Arrival::kUnknown) return Ref::Borrow(Py_None);
      PyTuple_SET_ITEM(answer.get(), i, PyBool_FromLong(arrival == Arrival::kAdds ? 1 : 0));
    }
    return answer;
  });
}

PyObject* HoldOwnGradients(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return Guarded([&] {
    const Objects tensors(arguments, count);
    if (!AreShimTensors(tensors)) return CallBack("lie_apart", TupleOf(tensors).get());
    std::vector<const void*> places;
    places.reserve(count);
    for (PyObject* tensor : tensors) places.push_back(TheShim().gradients().AddressOf(tensor));
    std::erase(places, nullptr);
    std::ranges::sort(places);
    return Ref::Borrow(std::ranges::adjacent_find(places) == places.end() ? Py_True : Py_False);
  });
}

}  // namespace

GradientChange::GradientChange(const Message& change, size_t slot_count)
    : kind_(static_cast<Kind>(change.Index("kind", static_cast<size_t>(Kind::kPlaceNothing) + 1))),
      holder_(change.Index("holder", slot_count)),
      gradient_(change.Index("gradient", slot_count)) {
  if (!HasShim()) throw std::runtime_error("a region moves gradients, but there is no shim");
}

void GradientChange::Apply(std::span<const Ref> slots) const {
  const shim::HeldGradients& gradients = TheShim().gradients();
  PyObject* holder = SlotAt(slots, holder_);
  switch (kind_) {
    case Kind::kZero:
      return gradients.Zero(holder);
    case Kind::kRelease:
      return gradients.Release(holder);
    case Kind::kPlaceZeros:
      return gradients.PlaceZeros(holder);
    case Kind::kPlace:
      return gradients.Place(holder, SlotAt(slots, gradient_));
    case Kind::kPlaceNothing:
      return gradients.Place(holder, nullptr);
  }
}

void AddGradientQueries(PyObject* module) {
  static PyMethodDef functions[] = {FastMethod("accumulates", Accumulates),
                                    FastMethod("hold_own_gradients", HoldOwnGradients),
                                    {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

#include "client_py/native/plan/view.h"

#include <stdexcept>

#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {

View::View(const Message& view, size_t slot_count)
    : slot_(view.Index("slot", slot_count)),
      base_(view.Index("base", slot_count)),
      offset_(view.Int("offset")),
      shape_(view.Ints("shape")),
      strides_(view.Ints("strides")) {
  if (!HasShim()) throw std::runtime_error("a view needs the shim");
  if (shape_.size() > shim::Layout::kMaxRank || strides_.size() != shape_.size())
    throw std::runtime_error("a view has too many axes, or not a stride for each");
}

void View::Run(std::span<Ref> slots, const Numbers& numbers) const {
  const shim::TensorObject base = TensorIn(SlotAt(slots, base_));
  shim::Layout layout;
  if (!TheShim().ReadLayout(base, layout))
    Raise(PyExc_ValueError, "a view needs a dense tensor that holds data");
  layout.rank = static_cast<int>(shape_.size());
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    layout.shape[axis] = numbers[shape_[axis]];
    layout.strides[axis] = numbers[strides_[axis]];
  }
  slots[slot_] =
      Ref::Checked(static_cast<PyObject*>(TheShim().NewView(base, layout, numbers[offset_])));
}

}  // namespace sotd::native

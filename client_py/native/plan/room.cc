#include "client_py/native/plan/room.h"

#include <cstring>
#include <map>
#include <new>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "client_py/native/dispatch/enclosure.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {
namespace {

struct HeldTensor {
  Ref tensor;
  std::shared_ptr<Room> room;
};

// By their owners' numbers, and then their addresses.
using HeldTensors = std::map<std::pair<uint64_t, PyObject*>, HeldTensor>;

HeldTensors& AllHeld() {
  static auto* const held = new HeldTensors;  // It must not be destroyed after Python is.
  return *held;
}

// Freeing a tensor may run Python code, which must find the table whole.
template <typename Predicate>
std::vector<HeldTensor> TakeOwn(Predicate is_wanted) {
  const uint64_t owner = Enclosure::CurrentNumber();
  std::vector<HeldTensor> taken;
  auto next = AllHeld().lower_bound({owner, nullptr});
  while (next != AllHeld().end() && next->first.first == owner) {
    const auto here = next++;
    if (is_wanted(here->first.second)) taken.push_back(std::move(AllHeld().extract(here).mapped()));
  }
  return taken;
}

void SetStrides(shim::Layout& layout, size_t axis, int64_t capacity) {
  int64_t stride = 1;
  for (size_t i = layout.rank; i-- > 0;) {
    layout.strides[i] = stride;
    stride *= i == axis ? capacity : layout.shape[i];
  }
}

void SettleHeld(const HeldTensor& held) {
  const Slabs& longest = held.room->longest;
  if (!held.room->was_used) *held.room->was_wasted = true;
  try {
    const Slabs from = Slabs::Of(held.tensor.get(), longest.axis, longest.element_bytes);
    const Slabs to = from.Allocated(from.length());
    from.CopyTo(to, 0);
    to.PutUnder(held.tensor.get());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

Slabs Slabs::Of(PyObject* tensor, size_t axis, size_t element_bytes) {
  Slabs slabs = {.axis = axis, .element_bytes = element_bytes};
  const shim::Layout& layout = slabs.layout;
  void* data = nullptr;
  if (!TheShim().IsTensor(tensor) || !TheShim().ReadLayout(tensor, slabs.layout) ||
      !TheShim().ReadData(tensor, data) || std::cmp_greater_equal(axis, layout.rank) ||
      layout.strides[axis] <= 0) {
    throw std::runtime_error("an append needs a dense tensor on the CPU");
  }
  slabs.data = static_cast<std::byte*>(data);
  slabs.capacity = axis == 0 ? slabs.length() : layout.strides[axis - 1] / layout.strides[axis];
  for (size_t i = 0; i < axis; ++i) slabs.count *= layout.shape[i];
  return slabs;
}

Slabs Slabs::Allocated(int64_t new_capacity) const {
  Slabs slabs = *this;
  slabs.capacity = new_capacity;
  SetStrides(slabs.layout, axis, new_capacity);
  slabs.block = AllocateBlock(slabs.bytes());
  slabs.data = slabs.block.get();
  return slabs;
}

void Slabs::CopyTo(const Slabs& to, int64_t first) const {
  for (int64_t slab = 0; slab < count; ++slab) {
    std::memcpy(to.data + (slab * to.capacity + first) * row_bytes(),
                data + slab * capacity * row_bytes(), length() * row_bytes());
  }
}

void Slabs::PutUnder(PyObject* tensor) const {
  TheShim().Move(tensor, std::span(layout.strides).first(layout.rank), block, bytes());
}

std::shared_ptr<Room> RoomOf(PyObject* tensor) {
  const auto held = AllHeld().find({Enclosure::CurrentNumber(), tensor});
  return held == AllHeld().end() ? nullptr : held->second.room;
}

void Hold(Ref tensor, std::shared_ptr<Room> room) {
  PyObject* address = tensor.get();
  AllHeld()[{Enclosure::CurrentNumber(), address}] = {std::move(tensor), std::move(room)};
}

void HideRoom(PyObject* tensor, shim::Layout& layout) {
  if (IsAnyRoomHeld() && RoomOf(tensor) != nullptr) SetStrides(layout, 0, layout.shape[0]);
}

bool IsAnyRoomHeld() { return !AllHeld().empty(); }

void Settle(PyObject* tensor) {
  if (const auto held = AllHeld().extract({Enclosure::CurrentNumber(), tensor}))
    SettleHeld(held.mapped());
}

void SettleAll() {
  if (!IsAnyRoomHeld()) return;
  // One by one, so that each frees its room before the next takes memory.
  for (HeldTensor& held : TakeOwn([](PyObject* /*tensor*/) { return true; })) {
    if (Py_REFCNT(held.tensor.get()) > 1) SettleHeld(held);
    held = {};
  }
}

void DropUnreachable() {
  TakeOwn([](PyObject* tensor) { return Py_REFCNT(tensor) == 1; });
}

}  // namespace sotd::native

#pragma once

// The tensors that have *room*: memory for more rows along one axis. Such a tensor has gaps in its
// strides, and shares its memory with the shorter ones that it grew from. Its values are right for
// any reader, but eager's tensor has neither the gaps nor the sharing. So only one captured call,
// its *owner*, ever holds it, and *settles* it before any other code runs: that gives it contiguous
// memory of its own. All of it needs the GIL.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// A tensor as *slabs*: its contiguous pieces, one for each index of the axes before `axis`.
struct Slabs {
  // Of a CPU tensor that is contiguous, or has room along that axis.
  static Slabs Of(PyObject* tensor, size_t axis, size_t element_bytes);

  // The same shape in new memory, with so many rows to a slab.
  Slabs Allocated(int64_t new_capacity) const;
  // Copies its rows into `to`, from the row `first` on. Needs no GIL.
  void CopyTo(const Slabs& to, int64_t first) const;
  void PutUnder(PyObject* tensor) const;

  int64_t length() const { return layout.shape[axis]; }
  size_t row_bytes() const { return layout.strides[axis] * element_bytes; }
  size_t bytes() const { return count * capacity * row_bytes(); }

  shim::Layout layout;
  size_t axis = 0;
  size_t element_bytes = 0;
  int64_t count = 1;
  int64_t capacity = 0;  // In rows.
  std::byte* data = nullptr;
  std::shared_ptr<std::byte> block;  // Only if it was allocated here.
};

// The memory that a growing tensor shares with its earlier selves.
struct Room {
  Slabs longest;
  bool was_used = false;  // For an append in place.
  // Shared with the append that made it, and set if it is settled unused.
  std::shared_ptr<bool> was_wasted;
};

// In all of these, the owner is the innermost captured call of this thread.

// Null unless the owner holds the tensor, with room.
std::shared_ptr<Room> RoomOf(PyObject* tensor);
void Hold(Ref tensor, std::shared_ptr<Room> room);
// Gives a layout of that tensor the strides that it will have once it is settled.
void HideRoom(PyObject* tensor, shim::Layout& layout);
// Whether any owner holds one.
bool IsAnyRoomHeld();

// These do not throw. Without the memory for it, a tensor stays as it is.
void Settle(PyObject* tensor);
void SettleAll();
// Lets go of the tensors that nothing else refers to.
void DropUnreachable();

// Settles all as the owner ends.
class SettlingScope {
 public:
  SettlingScope() = default;
  SettlingScope(const SettlingScope&) = delete;
  SettlingScope& operator=(const SettlingScope&) = delete;
  ~SettlingScope() { SettleAll(); }
};

}  // namespace sotd::native

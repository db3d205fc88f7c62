#include "client_py/native/plan/appends.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "client_py/native/gil.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

constexpr int kRunsAfterWaste = 16;
constexpr size_t kBytesWorthTheGil = size_t{1} << 20;

int64_t in_place_count = 0;

// It grows by a factor, so each row is copied only a few times.
int64_t CapacityFor(int64_t length) { return length + std::max<int64_t>(length / 4, 32); }

Slabs Regrown(const Slabs& past, int64_t capacity) {
  Slabs slabs = past.Allocated(capacity);
  std::optional<GilRelease> release;
  if (slabs.bytes() >= kBytesWorthTheGil) release.emplace();
  past.CopyTo(slabs, 0);
  return slabs;
}

}  // namespace

int64_t CountOfAppendsInPlace() { return in_place_count; }

Appends::Appends(const std::vector<Message>& appends, size_t input_count, size_t slot_count)
    : grows_(input_count) {
  for (const Message& append : appends) {
    if (!HasShim()) throw std::runtime_error("an append needs the shim");
    appends_.push_back({append.Index("past", input_count), append.Index("rows", slot_count),
                        append.Index("axis", shim::Layout::kMaxRank),
                        append.Index("element_bytes", sizeof(double) + 1)});
    grows_[appends_.back().past] = true;
  }
}

void Appends::SettleOthers(std::span<PyObject* const> inputs) const {
  if (!IsAnyRoomHeld()) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!grows_[i]) Settle(inputs[i]);
  }
  for (const Append& append : appends_) {
    const std::shared_ptr<Room> room = RoomOf(inputs[append.past]);
    if (room != nullptr && room->longest.axis != append.axis) Settle(inputs[append.past]);
  }
}

std::optional<Numbers> Appends::Evaluate(const SizeExpressions& expressions,
                                         std::span<PyObject* const> inputs) const {
  if (appends_.empty()) return expressions.Evaluate(inputs);
  std::vector<PyObject*> scalars(inputs.begin(), inputs.end());
  std::vector<Ref> capacities;
  for (const Append& append : appends_) {
    const int64_t capacity = append.SlabsOf(inputs[append.past]).capacity;
    scalars[append.past] =
        capacities.emplace_back(Ref::Checked(PyLong_FromLongLong(capacity))).get();
  }
  return expressions.Evaluate(scalars);
}

void Appends::Run(std::span<Ref> slots, bool leaves_room) const {
  if (appends_.empty()) return;
  DropUnreachable();
  for (const Append& append : appends_) append.Run(slots, leaves_room);
}

bool Appends::Append::TriesRoom() const {
  if (std::exchange(*was_wasted, false)) runs_without_room = kRunsAfterWaste;
  if (runs_without_room == 0) return true;
  --runs_without_room;
  return false;
}

void Appends::Append::Run(std::span<Ref> slots, bool leaves_room) const {
  const Slabs old = SlabsOf(SlotAt(slots, past));
  const Slabs added = SlabsOf(SlotAt(slots, rows));
  if (added.count != old.count || added.row_bytes() != old.row_bytes())
    throw std::runtime_error("the parts of an append do not fit");
  const int64_t length = old.length() + added.length();

  // Only the longest of the tensors in a room can grow there.
  std::shared_ptr<Room> room = leaves_room ? RoomOf(slots[past].get()) : nullptr;
  if (room != nullptr && room->longest.data == old.data && room->longest.length() == old.length() &&
      length <= room->longest.capacity) {
    room->was_used = true;
    ++in_place_count;
  } else {
    const int64_t capacity = leaves_room && TriesRoom() ? CapacityFor(length) : length;
    room = std::make_shared<Room>(Room{Regrown(old, capacity), room != nullptr, was_wasted});
  }
  Slabs& whole = room->longest;
  added.CopyTo(whole, old.length());
  whole.layout.shape[axis] = length;

  const auto shape = std::span(whole.layout.shape).first(whole.layout.rank);
  Ref result = Ref::Checked(static_cast<PyObject*>(
      TheShim().NewTensor(whole.layout.dtype, shape, whole.block, whole.bytes())));
  if (room->was_used || length < whole.capacity) {
    whole.PutUnder(result.get());
    Hold(result, room);
  }
  slots[rows] = std::move(result);
}

}  // namespace sotd::native

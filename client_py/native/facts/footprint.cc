#include "client_py/native/facts/footprint.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

constexpr size_t kLineBytes = 64;
// Estimates of CPython's private layouts.
constexpr size_t kBytesBeforeInstance = 4 * sizeof(void*);  // They hold the pointer to its dict.
constexpr size_t kBytesPerDictItem = 3 * sizeof(void*);
constexpr size_t kMostDictItems = 48;

}  // namespace

void Footprint::AddBytes(const void* start, size_t count) {
  const size_t skew = reinterpret_cast<uintptr_t>(start) % kLineBytes;
  for (size_t offset = 0; offset < skew + count; offset += kLineBytes) {
    const std::byte* line = static_cast<const std::byte*>(start) - skew + offset;
    const size_t slot = reinterpret_cast<uintptr_t>(line) / kLineBytes % recent_.size();
    if (std::exchange(recent_[slot], line) != line) lines_.push_back(line);
  }
}

void Footprint::AddRead(Read read, PyObject* object) {
  AddBytes(object, sizeof(PyVarObject));
  if (read == Read::kDict) {
    AddBytes(reinterpret_cast<std::byte*>(object) - kBytesBeforeInstance, kBytesBeforeInstance);
  } else if (read == Read::kItem && PyDict_Check(object)) {
    const auto* dict = reinterpret_cast<PyDictObject*>(object);
    const size_t count = std::min<size_t>(PyDict_GET_SIZE(object), kMostDictItems);
    AddBytes(dict, sizeof(PyDictObject));
    AddBytes(dict->ma_keys, kLineBytes + count * kBytesPerDictItem);
    if (dict->ma_values != nullptr) AddBytes(dict->ma_values, count * sizeof(void*));
  } else if (read == Read::kMeta && HasShim() && TheShim().IsTensor(object)) {
    std::vector<const void*> fields;
    TheShim().LocateMeta(object, fields);
    for (const void* field : fields) AddBytes(field, sizeof(void*));
  }
}

std::span<const std::byte* const> Footprint::LinesOf(size_t step) const {
  if (step + 1 >= starts_.size()) return {};
  return std::span(lines_).subspan(starts_[step], starts_[step + 1] - starts_[step]);
}

}  // namespace sotd::native

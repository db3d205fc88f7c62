#include "client_py/native/facts/pinning/pins.h"

#include <cstring>
#include <span>

namespace sotd::native {
namespace {

uint64_t LoadWord(const std::byte* address) {
  uint64_t word = 0;
  std::memcpy(&word, address, sizeof(word));
  return word;
}

// The graph's kernels have emptied the caches since the last call. A prefetch may go anywhere.
bool AllHold(std::span<const WordPin> pins) {
  constexpr size_t kLookAhead = 96;
  for (size_t i = 0; i < pins.size(); ++i) {
    if (i + kLookAhead < pins.size()) __builtin_prefetch(pins[i + kLookAhead].address);
    if (LoadWord(pins[i].address) != pins[i].value) return false;
  }
  return true;
}

bool IsInPlace(const EntryPin& pin) {
  Py_ssize_t position = pin.position;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  return PyDict_Next(pin.dict, &position, &key, &value) != 0 && key == pin.key.get() &&
         value == pin.value;
}

}  // namespace

WordPin WordPin::Around(const void* field) {
  const std::byte* address =
      static_cast<const std::byte*>(field) - reinterpret_cast<uintptr_t>(field) % sizeof(value);
  return {address, LoadWord(address)};
}

PyObject* RootPin::Find(Objects roots) const {
  if (index >= roots.size()) return nullptr;
  PyObject* root = roots[index];
  if (part == Part::kWhole) return root;
  if (!PyMethod_Check(root)) return nullptr;
  return part == Part::kSelf ? PyMethod_GET_SELF(root) : PyMethod_GET_FUNCTION(root);
}

bool Pins::Hold(Objects roots) const {
  for (const RootPin& pin : roots_) {
    if (pin.Find(roots) != pin.object) return false;
  }
  const std::span words(words_);
  size_t done = 0;
  for (const auto& [words_before, pin] : entries_) {
    if (!AllHold(words.subspan(done, words_before - done)) || !IsInPlace(pin)) return false;
    done = words_before;
  }
  return AllHold(words.subspan(done));
}

}  // namespace sotd::native

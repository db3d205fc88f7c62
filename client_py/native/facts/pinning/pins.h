#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// The aligned word that holds a field, and what it was.
struct WordPin {
  static WordPin Around(const void* field);

  friend bool operator==(const WordPin&, const WordPin&) = default;

  const std::byte* address = nullptr;
  uint64_t value = 0;
};

// One item of a dict whose version is of no use.
struct EntryPin {
  PyObject* dict;
  Py_ssize_t position;  // As PyDict_Next counts.
  Ref key;
  PyObject* value;
};

// A root, or a part of a root that is a bound method, since those are made anew for each call.
struct RootPin {
  enum class Part : uint8_t { kWhole, kSelf, kFunction };

  // Null if there is no such thing.
  PyObject* Find(Objects roots) const;

  size_t index;
  Part part;
  PyObject* object;
};

// What memory looked like, in an order in which it is safe to look again: each pin lies in an
// object that the roots or the constants lead to through the pins before it. So no object need be
// kept alive, and no load waits for another's result.
class Pins {
 public:
  void Add(const WordPin& pin) { words_.push_back(pin); }
  void Add(EntryPin pin) { entries_.push_back({words_.size(), std::move(pin)}); }
  void Add(const RootPin& pin) { roots_.push_back(pin); }

  // Runs no Python code, so nothing changes while it looks.
  bool Hold(Objects roots) const;

 private:
  struct PlacedEntry {
    size_t words_before;
    EntryPin pin;
  };

  std::vector<RootPin> roots_;
  std::vector<WordPin> words_;
  std::vector<PlacedEntry> entries_;
};

}  // namespace sotd::native

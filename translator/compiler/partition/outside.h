#pragma once

// Part of partitioning. A region may write to an *outside* tensor: one that it takes as an input.
// Its later ops read the new value from a register or a temporary, and the tensor's memory changes
// only as the region ends. That goes unseen as long as nothing else leads to the memory:
//
//   w -= g; y = x @ w           is one region
//   v = w.T; w -= g; y = x @ v  is not, since v must show the write

#include <cstddef>
#include <map>
#include <optional>

#include "translator/compiler/partition/usage.h"

namespace sotd::compiler {

// What a growing region has done with the memory of outside tensors. `usage` must outlive it.
class OutsideMemory {
 public:
  explicit OutsideMemory(const Usage& usage) : usage_(usage) {}

  // An op of the region reads the tensor, and autograd holds it until `end_of_tape`.
  void NoteRead(sir::ValueId tensor, size_t end_of_tape);
  void NoteView(sir::ValueId tensor, sir::ValueId view);
  // Paddle makes a view of the tensor, which the region may then take as one more input.
  void NoteSecondName(sir::ValueId tensor) { Of(tensor).has_second_name = true; }
  void NoteWrite(sir::ValueId tensor);
  // The region changes the tensor without having its new value: it clears it, or places rows in it.
  void NoteLastUse(sir::ValueId tensor) { Of(tensor).is_closed = true; }

  bool IsWritten(sir::ValueId value) const { return Find(value).is_written; }
  // Whether an op of the region would get the right contents of the tensor.
  bool CanRead(sir::ValueId tensor) const;
  // Whether the op of that index can write to it.
  bool CanWrite(sir::ValueId tensor, size_t index) const;

 private:
  struct Storage {
    std::optional<sir::ValueId> name;  // The tensor by which the region first reached it.
    bool has_second_name = false;
    // One past the last use of a view of it, or of an autograd node that has it.
    size_t end_of_holds = 0;
    bool is_written = false;
    bool is_closed = false;
  };

  Storage& Of(sir::ValueId value) { return storages_[usage_.StorageOf(value)]; }
  Storage Find(sir::ValueId value) const;

  const Usage& usage_;
  std::map<sir::ValueId, Storage> storages_;
};

}  // namespace sotd::compiler

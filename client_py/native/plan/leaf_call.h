#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/plan/size.h"
#include "client_py/native/python.h"

namespace sotd::native {

// One call of a native function of Paddle's, on constants and the objects in a plan's slots.
class LeafCall {
 public:
  // `call` is a v1.LeafCall. Its callee is looked up, and its constants are built, once.
  LeafCall(const Message& call, size_t slot_count);

  void Run(std::span<Ref> slots) const;

 private:
  // A v1.Argument: it builds an argument from slots, or takes a result apart into them.
  struct Pattern {
    enum class Kind : uint8_t { kConstant, kSlot, kSize, kList, kTuple, kSlice };

    Pattern(const Message& argument, size_t slot_count);
    Ref Build(std::span<const Ref> slots) const;
    void Unpack(PyObject* result, std::span<Ref> slots) const;

    Kind kind = Kind::kConstant;
    size_t slot = 0;
    Ref constant;
    Size size;
    std::vector<Pattern> items;
  };

  Ref callee_;
  std::vector<Pattern> arguments_;
  Ref keywords_;  // A tuple, or null.
  size_t positional_count_;
  Pattern result_;
};

// The object in a slot. Throws if a faulty plan left it empty.
inline PyObject* SlotAt(std::span<const Ref> slots, size_t slot) {
  if (!slots[slot]) throw std::runtime_error("a step read an empty slot");
  return slots[slot].get();
}

}  // namespace sotd::native

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/plan/room.h"
#include "client_py/native/program/size_expressions.h"
#include "client_py/native/python.h"

namespace sotd::native {

// Since the process began.
int64_t CountOfAppendsInPlace();

// The v1.Append messages of a plan. Needs the GIL.
class Appends {
 public:
  Appends(const std::vector<Message>& appends, size_t input_count, size_t slot_count);

  // Settles the inputs whose room the plan does not expect.
  void SettleOthers(std::span<PyObject* const> inputs) const;
  // The expressions read each input that grows as its capacity.
  std::optional<Numbers> Evaluate(const SizeExpressions& expressions,
                                  std::span<PyObject* const> inputs) const;
  // Unless it `leaves_room`, the results are settled from the start. May release the GIL.
  void Run(std::span<Ref> slots, bool leaves_room) const;

 private:
  struct Append {
    Slabs SlabsOf(PyObject* tensor) const { return Slabs::Of(tensor, axis, element_bytes); }
    // Room that is settled unused costs a second copy. So after that, some runs go without.
    bool TriesRoom() const;
    void Run(std::span<Ref> slots, bool leaves_room) const;

    size_t past;
    size_t rows;
    size_t axis;
    size_t element_bytes;
    std::shared_ptr<bool> was_wasted = std::make_shared<bool>();
    mutable int runs_without_room = 0;
  };

  std::vector<Append> appends_;
  std::vector<bool> grows_;  // By input.
};

}  // namespace sotd::native

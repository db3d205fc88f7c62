#pragma once

#include <vector>

#include "translator/bytecode/function.h"

namespace sotd::bytecode {

// The two numberings of a dialect with `cells_apart`. Its frame is an array of the variables, then
// the cells. The cell opcodes count from the first cell. The others count from the start, and
// nothing stops them at the cells: that is how a resumed frame gets its old cells back.
class CellNumbering {
 public:
  explicit CellNumbering(const std::vector<Slot>& slots) : cell_of_slot_(slots.size(), -1) {
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      if (slots[slot].IsVariable()) ++variable_count_;
      if (!slots[slot].IsCell()) continue;
      cell_of_slot_[slot] = static_cast<int>(slot_of_cell_.size());
      slot_of_cell_.push_back(slot);
    }
  }

  // -1 if there is no such slot.
  int SlotOfCell(int cell) const {
    return cell < std::ssize(slot_of_cell_) ? slot_of_cell_[cell] : -1;
  }
  int SlotOfFast(int index) const {
    return index < variable_count_ ? index : SlotOfCell(index - variable_count_);
  }

  int CellOfSlot(int slot) const { return cell_of_slot_[slot]; }
  int FastOfSlot(int slot) const {
    return CellOfSlot(slot) < 0 ? slot : variable_count_ + CellOfSlot(slot);
  }

 private:
  int variable_count_ = 0;
  std::vector<int> slot_of_cell_;
  std::vector<int> cell_of_slot_;
};

}  // namespace sotd::bytecode

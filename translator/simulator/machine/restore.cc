#include "translator/simulator/machine/restore.h"

namespace sotd::simulator {

Frame& RestoreFrame(Machine& m, const v1::ResumePoint& point, Value function, Value code,
                    int missing, const std::function<Value()>& next_value) {
  const bool is_past_call = point.kind() == v1::ResumePoint::INLINED_CALL ||
                            point.kind() == v1::ResumePoint::INLINED_LOOP_BODY;
  Frame& frame = m.NewFrame(function, code);
  const size_t next = size_t{point.instruction()} + (is_past_call ? 1 : 0);
  if (m.CodeOf(frame.code).digest != point.code_digest() ||
      next >= frame.decoded->instructions.size() || (missing > 0 && !is_past_call) ||
      point.bound_slots_size() != std::ssize(frame.slots) ||
      point.stack_nulls_size() != frame.decoded->instructions[next].stack_depth) {
    throw Abort{absl::InvalidArgumentError("a resume point does not fit its code")};
  }
  frame.current = static_cast<int>(point.instruction());
  frame.next = frame.resumed_at = static_cast<int>(next);
  frame.called_at = -1;
  frame.has_given_locals = true;  // It may have called `locals()` before the break.
  for (int slot = 0; slot < point.bound_slots_size(); ++slot) {
    if (point.bound_slots(slot)) frame.slots[slot] = next_value();
  }
  for (int i = 0; i < point.stack_nulls_size() - missing; ++i) {
    frame.stack.push_back(point.stack_nulls(i) ? nullptr : next_value());
  }
  return frame;
}

}  // namespace sotd::simulator

#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "translator/simulator/machine/draws.h"
#include "translator/simulator/machine/frame.h"
#include "translator/simulator/machine/growing_loops.h"
#include "translator/simulator/objects/errors.h"
#include "translator/simulator/objects/heap.h"
#include "translator/simulator/tensors/tensors.h"

namespace sotd::simulator {

// Thrown on reaching the moment at which the machine was told to stop. Its frames stay as they are.
struct Stopped {};

// Whether the calling instruction does nothing with the callee's result but push it. Only then can
// a break lie inside the callee: resume code hands the result straight to the caller's next
// instruction. `f(x)` is such a call. The `__init__` in `C(x)` is not.
enum class Tail : bool { kNo, kYes };

// A heap, and the frames that run on it.
class Machine : public Heap {
 public:
  Machine(Facts& facts, std::optional<Tick> stop_at);

  Frame& NewFrame(Value function, Value code);
  const Code& CodeOf(Value code);
  // The same object each time, as in Python.
  Value ConstantOfCode(Value code, int index);

  // Runs the frame until it returns or yields. `first`, if given, finishes the current instruction.
  Value Run(Frame& frame, Tail tail, const std::function<void()>& first = nullptr);

  // Outermost first.
  const std::vector<Frame*>& frames() const { return frames_; }
  bool IsHeldByFrame(Value value) const;
  // Null if no simulated frame is handling one.
  Value HandledException() const;

  Tensors& tensors() { return tensors_; }
  Draws& draws() { return draws_; }
  // Calls that the worker makes, in order, once the graph has run.
  std::vector<DeferredCall>& effects() { return effects_; }
  // Grows with each change to the heap, each op and each effect.
  size_t Progress() const { return changes() + tensors_.op_count() + effects_.size(); }
  // The worker's objects that an effect reads, each with the effect's safepoint. The script applies
  // writes before effects, so a write to one of these moves the break to that safepoint.
  std::vector<std::pair<Value, Tick>>& read_by_effects() { return read_by_effects_; }
  // Generators and iterators that must not be dropped unfinished: that would skip a `finally`, or
  // depend on a set's order. ScriptWriter::Finish checks them.
  Values& watched() { return watched_; }
  // Breaks as soon as no frame holds this value, so that the worker frees it on time.
  void BreakOnRelease(Value value) { finalizable_.push_back(Open(value)); }
  // New classes that the script must make even if nothing refers to them, since `__subclasses__()`
  // of their bases shows them.
  Values& subclasses() { return subclasses_; }
  // The digests of functions that the user keeps out of graphs.
  absl::flat_hash_set<Digest>& interpreted_code() { return interpreted_code_; }
  // For Nesting: native calls can recurse without making a frame.
  int& native_depth() { return native_depth_; }

 private:
  void Step(Frame& frame);
  bool Unwind(Frame& frame, Value exception);

  std::optional<Tick> stop_at_;
  std::deque<Frame> all_frames_;
  std::vector<Frame*> frames_;
  Tensors tensors_;
  GrowingLoops growing_loops_;
  Draws draws_;
  std::vector<DeferredCall> effects_;
  std::vector<std::pair<Value, Tick>> read_by_effects_;
  Values watched_;
  Values finalizable_;
  Values subclasses_;
  absl::flat_hash_set<Digest> interpreted_code_;
  absl::flat_hash_map<std::pair<Value, int>, Value> code_constants_;
  int native_depth_ = 0;
};

}  // namespace sotd::simulator

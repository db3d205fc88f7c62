#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "translator/simulator/machine/frame.h"
#include "translator/simulator/objects/errors.h"
#include "translator/simulator/objects/heap.h"
#include "translator/simulator/tensors/tensors.h"

namespace sotd::simulator {

// Thrown on reaching the moment at which the machine was told to stop. Its frames stay as they are.
struct Stopped {};

// Whether a callee's result is, as it stands, all that the calling instruction leaves. Only then
// can a break inside the callee resume the caller: no step in between is lost.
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
  // Null if no simulated frame is handling one.
  Value HandledException() const;

  Tensors& tensors() { return tensors_; }
  // Calls that the worker makes, in order, once the graph has run.
  std::vector<DeferredCall>& effects() { return effects_; }
  // Grows with each change to the heap, each op and each effect.
  size_t Progress() const { return changes() + tensors_.op_count() + effects_.size(); }
  // The worker's objects that an effect will read, and so must be unwritten, with that effect's
  // moment.
  std::vector<std::pair<Value, Tick>>& read_by_effects() { return read_by_effects_; }
  // The generators and iterators that it may be wrong to abandon half way.
  Values& watched() { return watched_; }
  // Breaks as soon as no frame holds this value, so that the worker frees it on time.
  void BreakOnRelease(Value value) { finalizable_.push_back(Open(value)); }
  // New classes that the worker must make even if they are dropped, since their bases list them.
  Values& subclasses() { return subclasses_; }
  // The digests of functions that the user keeps out of graphs.
  absl::flat_hash_set<Digest>& interpreted_code() { return interpreted_code_; }
  // For Nesting: native calls can recurse without making a frame.
  int& native_depth() { return native_depth_; }

 private:
  void Step(Frame& frame);
  bool Unwind(Frame& frame, Value exception);
  bool IsHeldByFrame(Value value) const;

  std::optional<Tick> stop_at_;
  std::deque<Frame> all_frames_;
  std::vector<Frame*> frames_;
  Tensors tensors_;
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

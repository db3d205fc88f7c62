#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/plan/appends.h"
#include "client_py/native/plan/backward.h"
#include "client_py/native/plan/draws.h"
#include "client_py/native/plan/input_spans.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/region.h"
#include "client_py/native/plan/view.h"
#include "client_py/native/program/profile.h"
#include "client_py/native/program/size_expressions.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.Plan, ready to run. It is immutable, so calls may overlap. Needs the GIL.
class Plan {
 public:
  enum class Outcome : uint8_t {
    kDone,
    kRaised,  // A step raised, and the run was undone. No error is set.
    kFaulty,  // The same, but the fault was the plan's own, and it has been reported.
  };

  // Lets go of the GIL while it prepares regions. Throws std::runtime_error if one cannot run here.
  explicit Plan(const Message& plan);

  // What `Run` needs for these inputs, or nothing if the plan does not serve them. It settles
  // those whose room it does not expect.
  std::optional<Numbers> Admit(std::span<PyObject* const> inputs) const;

  // Throws PythonError for an error that is no Exception, or that cannot be undone.
  Outcome Run(std::span<PyObject* const> inputs, const Numbers& numbers, bool leaves_room,
              std::vector<Ref>& outputs, int64_t& native_op_count) const;

  bool HasSameSignature(const Plan& other) const {
    return input_count_ == other.input_count_ && outputs_.size() == other.outputs_.size();
  }
  // Whether one of its backwards has had to go back to Paddle's kernels. The next probably would
  // too, and replay does that at less cost.
  bool needs_paddle() const { return encounters_->needs_paddle; }
  // True once, if that was for a derivative of a gradient.
  bool TakeWishForDerivatives() const { return encounters_->wants_derivatives.exchange(false); }
  // The values of the graph's symbols in a call. Empty if a plan for just those would not gain.
  std::vector<int64_t> SizesOf(std::span<PyObject* const> inputs) const;
  bool can_race() const { return can_race_; }
  bool has_backward() const;
  const std::vector<int64_t>& fixed_sizes() const { return fixed_sizes_; }
  int64_t op_count() const { return op_count_; }
  int64_t native_op_count() const { return native_op_count_; }

 private:
  // A v1.Choice.
  struct Choice {
    size_t first_expression;
    size_t last_expression;
    std::vector<Number> conditions;
    size_t compiled_steps;
    size_t replayed_steps;
    int64_t native_op_count;
  };

  struct Step {
    std::variant<LeafCall, DropoutMask, RandomFloats, View, Region, Backward, Tie, Choice> action;
    std::vector<size_t> released;
    bool commits;
    Timer timer;
  };

  // What the steps change, as it was before them.
  struct Checkpoint {
    // Leaves the error that is set as it was.
    void Restore(bool only_modes) const;

    Ref saved;  // A `sotd._backends.callbacks.Checkpoint`, or null.
    std::vector<std::function<void()>> gradients;
    std::vector<const Ref*> parts;  // The slots that get results of `sotd._leaves.save_part`.
  };

  Checkpoint TakeCheckpoint(std::span<PyObject* const> inputs) const;

  size_t slot_count_;
  size_t input_count_;
  int64_t op_count_;
  int64_t native_op_count_;
  bool can_race_;
  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
  std::vector<size_t> symbols_;
  std::vector<int64_t> fixed_sizes_;
  std::vector<size_t> rewritten_;
  std::vector<size_t> saved_inputs_;
  std::vector<size_t> toggled_inputs_;
  std::vector<size_t> saved_holders_;
  std::vector<size_t> saved_parts_;
  bool saves_random_state_;
  bool saves_grad_mode_;
  bool saves_amp_;
  SizeExpressions expressions_;
  InputSpans input_spans_;
  Appends appends_;
  std::shared_ptr<Encounters> encounters_ = std::make_shared<Encounters>();
};

}  // namespace sotd::native

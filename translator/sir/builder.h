#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/constant.h"
#include "translator/sir/aliases.h"
#include "translator/sir/analysis/op_set.h"
#include "translator/sir/graph.h"

namespace sotd::sir {

class Context;

// Asks Paddle about an op that has no rule here.
class Inference {
 public:
  virtual ~Inference() = default;

  // From a serialized v1.InferenceRequest to a serialized v1.InferenceResult.
  virtual absl::StatusOr<std::string> Infer(const std::string& request) = 0;
};

// Why Builder::Call refuses a call. Any other code comes from the Inference.
inline constexpr absl::StatusCode kWouldRaise = absl::StatusCode::kFailedPrecondition;
inline constexpr absl::StatusCode kLacksElements = absl::StatusCode::kOutOfRange;  // Of a size.
inline constexpr absl::StatusCode kDependsOnData = absl::StatusCode::kAborted;
inline constexpr absl::StatusCode kNotSupported = absl::StatusCode::kUnimplemented;

// Records leaf calls, and tells what each returns. `ops` and `inference` must outlive it.
class Builder {
 public:
  struct Finished {
    Graph graph;
    std::vector<ValueId> inputs;  // The builder's value for each of the graph's inputs.
  };

  Builder(const OpSet& ops, bool grad_enabled, Inference& inference);

  // Distinct inputs must be distinct objects. The symbols of its sizes are int scalar inputs.
  ValueId AddTensorInput(TensorMeta meta, bool is_frozen = false);
  // `hint` is today's value: a bool, an int of 64 bits or a float.
  ValueId AddScalarInput(Constant hint);

  // Gives the symbols of a stored size or meta their hints, and checks it.
  absl::Status Hint(Size& size) const;
  absl::Status Hint(TensorMeta& meta) const;

  // Tells the state of mixed precision at entry. If it is off, this can wait until it is needed.
  void AssumeAmp(const Amp& amp) { amp_at_entry_ = amp_ = applied_amp_ = amp; }
  // The worker follows only where an op could tell, and at the end of the graph.
  void SetAmp(Amp amp) { amp_ = std::move(amp); }
  const Amp& amp() const { return amp_; }

  // Otherwise it refuses each call whose shape depends on data.
  void CopyViews() { copies_views_ = true; }  // See Graph::copies_views.
  void LetLearnSizes() { learns_sizes_ = true; }

  // Records a call and returns its result: values, None, or a list or tuple of those.
  // `arguments` holds the positional ones, then one for each keyword. An error changes nothing
  // but the assumptions, which then hold its cause.
  absl::StatusOr<Argument> Call(std::string_view callee, std::vector<Argument> arguments,
                                std::vector<std::string> keywords = {});
  // The same, for a call that may come with the worker's answer.
  // Where a tensor of unknown elements gives a size, it leaves the shape to be learned. If there is
  // `lacking`, it refuses instead, and lists those tensors there.
  absl::StatusOr<Argument> Call(Op call, std::vector<ValueId>* lacking = nullptr);

  bool IsLearned(const Size& size) const { return LatestLearned(size, values_).has_value(); }
  // Fails if an assumption from that one on gives a learned size a value, which it will not keep.
  absl::Status CheckLearned(size_t first_assumption) const;
  // Has the graph fail if that, which is made of learned sizes, is negative.
  void Require(Size size) { requirements_.push_back(std::move(size)); }
  // Those, and both sides of each equation that was assumed of learned sizes.
  Shape Requirements() const;

  bool is_tensor(ValueId value) const { return values_[value].meta.has_value(); }
  bool is_input(ValueId value) const { return states_[value].is_input; }
  // The objects that share the tensor's autograd state, itself among them. The first is the oldest.
  std::set<ValueId> TwinsOf(ValueId value) const;
  // Whether the graph has made the tensor, and given it no history.
  bool IsOwnLeaf(ValueId value) const;
  // Of a tensor, as it is now. The reference lasts until the builder next changes.
  const TensorMeta& meta(ValueId value) const { return states_[value].meta; }
  // The elements of a small tensor of ints or bools in row-major order, if sizes tell them.
  std::optional<Shape> contents(ValueId value) const;
  // Whether the graph has made the tensor, and eager has given it no autograd state.
  bool IsBare(ValueId tensor) const { return states_[tensor].is_bare; }
  bool IsOutside(ValueId tensor) const { return states_[tensor].is_outside; }
  bool grad_enabled() const { return grad_enabled_; }
  const std::vector<Op>& ops() const { return ops_; }
  const Aliases& aliases() const { return aliases_; }
  size_t op_count() const { return ops_.size() + (amp_ == applied_amp_ ? 0 : 1); }
  size_t value_count() const { return values_.size(); }

  // The scalar inputs whose hints became constants of the graph. The caller guards their values.
  const std::vector<ValueId>& specialized() const { return specialized_; }
  // What was taken for granted about symbolic sizes. The caller guards that too, after Finish.
  Assumptions& assumptions() { return assumptions_; }
  const Assumptions& assumptions() const { return assumptions_; }

  // Numbers the inputs in order of first use and drops the unused, so that the graph depends only
  // on the calls. A symbol that is assumed equal to something else is replaced by that.
  absl::StatusOr<Finished> Finish(const std::vector<ValueId>& outputs);
  // Hands over the values, ops and assumptions as they are.
  void MoveInto(Graph& graph) &&;

 private:
  friend class Context;

  // What is true of a value after the ops so far.
  struct State {
    TensorMeta meta;
    Constant hint;                  // Of a scalar, or the fraction that a tensor was filled with.
    std::optional<Shape> contents;  // See OpSet::Folder.
    ValueId next_twin = 0;          // A ring of the objects that share one autograd state.
    ValueId next_sharer = 0;        // And of those that share their shape and strides too.
    bool is_followed = false;       // It may lie in a storage that began with a hint or contents.
    bool is_input = false;
    bool is_saved = false;    // Of an input: an undo would need all of it.
    bool is_outside = false;  // It is an input, or the twin of one.
    bool is_leaf = true;      // It has no gradient node. Unknown if it is outside.
    bool is_specialized = false;
    bool is_bare = false;
    bool is_optional = false;  // The op that defined it told its contents, and did nothing else.
  };

  absl::Status Normalize(Argument& argument, int depth) const;
  absl::StatusOr<Argument> Record(Op op, std::vector<ValueId>* lacking = nullptr);
  absl::Status Analyze(std::optional<Context>& call, Op op, std::vector<ValueId>* lacking);
  bool HasLearnedSizes(const Op& op) const;
  absl::Status LocateLearned(Op& op) const;
  absl::Status CheckUndo(const Op& op) const;
  bool SavesFarMoreThanItWrites(const Op& op) const;
  absl::Status ApplyAmp();
  ValueId Add(Value value, State state, const std::vector<ValueId>& bases = {});
  void Commit(Context& call);
  void CountWrites(const Op& op);
  void NoteKnownArguments(Op& op) const;
  void TrackContents(const Op& op, std::vector<Shape> contents, const Constant& fill);
  void TrackBareness(const Op& op);
  std::vector<const Op*> NeededOps(const std::vector<ValueId>& outputs) const;

  const OpSet* op_set_;
  Inference* inference_;
  bool grad_enabled_at_entry_;
  bool grad_enabled_;
  bool copies_views_ = false;
  Amp amp_at_entry_;
  Amp amp_;
  Amp applied_amp_;  // The worker's, after the ops so far.

  std::vector<Value> values_;
  std::vector<State> states_;
  std::vector<Op> ops_;
  Aliases aliases_;
  bool learns_sizes_ = false;
  bool has_learned_ = false;
  bool is_irreversible_ = false;       // Of an op so far.
  int64_t written_elements_ = 0;       // Of the inputs, likewise.
  bool are_writes_compilable_ = true;  // As far as their dtypes, devices and sizes tell.
  std::vector<ValueId> specialized_;
  Assumptions assumptions_;
  Shape requirements_;
};

}  // namespace sotd::sir

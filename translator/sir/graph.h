#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/digest.h"
#include "translator/sir/amp.h"
#include "translator/sir/answer.h"
#include "translator/sir/argument.h"
#include "translator/sir/assumptions.h"
#include "translator/sir/form.h"
#include "translator/sir/meta.h"

namespace sotd::v1 {
class Graph;
}

namespace sotd::sir {

class OpSet;

enum class ScalarType : uint8_t { kBool, kInt, kFloat };

struct Value {
  std::optional<TensorMeta> meta;  // Of a tensor, when it is defined. Ops may change it later.
  ScalarType scalar_type = ScalarType::kInt;  // Of any other value.
  std::optional<int64_t> hint;                // Of an int that is a symbol.
  int64_t least = -Range::kEndless;           // Likewise.
  bool is_frozen = false;                     // Of an input tensor. See sir.proto.
  bool is_learned = false;                    // Of an int. See LearnedSize.
};

// A size that depends on data, as a symbol that an op defines. No guard can tell its value, so
// rules take it to be large, and plans check what follows from that; see learning.cc.
struct LearnedSize {
  ValueId symbol = 0;
  std::optional<ValueId> mask;  // The tensor whose nonzero elements it counts, if it does.
  // That axis of that result has `unit` times this size.
  ValueId tensor = 0;
  int axis = 0;
  int64_t unit = 1;
};

// A tensor that an op returns or changes.
struct Result {
  ValueId value = 0;
  TensorMeta meta;     // Just after the op.
  bool is_new = true;  // Otherwise it is an argument: written in place, or returned as it was.
  std::vector<ValueId> aliases;  // The arguments whose storage a new tensor may share.
  bool is_view = false;          // It surely shares that of its one alias.
  // Of a gradient, which has a history of its own: all that a backward from it would reach.
  std::vector<ValueId> reaches;
};

// What eager has made for a tensor that needs no gradient. Each includes the one before.
enum class AutogradState : uint8_t { kBare, kSome, kStopped };  // See v1.Region.
using AutogradStates = std::map<ValueId, AutogradState>;

// A write may copy a whole tensor if that is at most this many times as large as what it writes.
inline constexpr int64_t kMostCopiedPerWritten = 8;

// One leaf call.
struct Op {
  // As in call.proto. The callee "setattr" is Python's, on a tensor's `stop_gradient`.
  std::string callee;
  std::vector<Argument> arguments;  // The positional ones, then one for each keyword.
  std::vector<std::string> keywords;
  Argument result;  // It names an older value where eager returns that very object.

  Form form;
  // The tensors among the arguments whose elements are known, so that the form may have taken them
  // as attributes: a list of sizes, or the float that fills one.
  std::map<ValueId, Argument> known;
  std::vector<Result> results;
  std::vector<ValueId> writes;  // The arguments whose data it may change, and so their aliases'.
  // Of a write to a part of a tensor: about how many elements that has.
  std::optional<Size> written_count;
  // `tensor[subscript]` is that part, and can be assigned again. So a plan need save no more.
  std::optional<Argument> subscript;
  // Of a result that is bare, and of the arguments to which it adds some.
  AutogradStates autograd_states;
  std::vector<ValueId> differentiated;  // The arguments that its results hand gradients back to.
  std::vector<size_t>
      tape;  // Of a backward or a `grad`: the earlier ops whose autograd nodes it runs.
  bool grad_enabled = true;    // The grad mode that it runs under.
  bool bumps_version = false;  // Autograd sees its write. It does not see an optimizer's.
  bool is_random = false;      // It may draw from Paddle's generator.
  bool leaves_unset = false;   // Its result holds whatever was in the memory.
  bool has_sparse_gradient = false;
  bool can_raise = false;  // On bad data.
  bool is_irreversible =
      false;  // No plan can undo its change to an input, so no later op can raise.
  bool reshapes_input = false;    // It assumes that no other object has that tensor's shape too.
  bool is_of_paddle_3_2 = false;  // The compiler sets it, from its target.
  bool must_be_exact = false;     // The compiler sets it, if a decision rests on the last bit.
  bool is_inferred = false;  // No rule takes it, so plans check its results against their metas.
  std::optional<Answer> answer;  // If the worker was asked.
  std::vector<LearnedSize> learned;
  bool has_learned_sizes =
      false;  // In its arguments or results. Plans then check those results too.

  bool can_fail() const { return can_raise || has_learned_sizes; }
  void AddAutogradStatesTo(AutogradStates& states) const;
};

// Leaf calls in eager's order. The inputs are the first values; two of them may share storage.
struct Graph {
  bool grad_enabled = true;  // At entry.
  std::optional<Amp> amp;    // At entry, if it is on.
  // FLAGS_use_stride_kernel is off, so all tensors are contiguous, and a view may be a copy.
  bool copies_views = false;
  // Its outputs go on to another graph, with none of the user's code in between.
  bool is_handed_on = false;

  uint32_t input_count = 0;
  std::vector<Value> values;
  std::vector<Op> ops;
  std::vector<ValueId> outputs;
  // They include the symbols' bounds, and hold in every call unless they are about learned sizes.
  Assumptions assumptions;
  Shape requirements;  // Of learned sizes. A call fails if one is negative.

  // Runs the rules again, so whatever the bytes were, the result is a consistent graph.
  static absl::StatusOr<Graph> FromProto(const v1::Graph& proto, const OpSet& ops);
  void ToProto(v1::Graph* proto) const;

  bool LearnsSizes() const;
  std::vector<ValueId> Symbols() const;  // Among the inputs.
  // The graph for one value of each of those. It has the same inputs and outputs.
  absl::StatusOr<Graph> WithFixedSizes(std::span<const int64_t> sizes, const OpSet& op_set) const;
};

// The last of the learned sizes in the expression. A symbol past `values` is about to be one.
std::optional<ValueId> LatestLearned(const Size& size, const std::vector<Value>& values);

// The digest of the graph's canonical bytes, without the hints.
Digest DigestOf(const Graph& graph);

// Stable text, one line for each input and op.
std::string Dump(const Graph& graph);

}  // namespace sotd::sir

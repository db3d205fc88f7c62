// A stack of LSTM, GRU or plain recurrent layers, over a whole sequence.

#include <memory>
#include <utility>

#include "translator/ops/family.h"
#include "translator/ops/recurrent/pass.h"

namespace sotd::ops {
namespace {

// All the matrices come first, then all the biases: two for each direction of each layer.
absl::Status CheckWeights(Context& call, const Tensor& x, int64_t gates, int64_t directions) {
  const std::vector<Tensor> weights = call.tensors("weights");
  const int64_t matrices = 2 * directions * call.integer("layers");
  const Size hidden = call.integer("hidden_size");
  if (std::ssize(weights) != 2 * matrices) return NotSupported("another number of weights");
  for (int64_t i = 0; i < 2 * matrices; ++i) {
    Shape shape = {hidden * gates};
    if (i < matrices) {
      shape.push_back(i % 2 == 1 ? hidden : i < 2 * directions ? x.shape[2] : hidden * directions);
    }
    RETURN_IF_ERROR(SameDType(call, x, weights[i]));
    if (!call.Equal(weights[i].shape, shape)) return NotSupported("a weight of another shape");
  }
  return absl::OkStatus();
}

bool AreLengths(Context& call, const Tensor& lengths, const Tensor& x) {
  return IsInteger(lengths.dtype) && call.Equal(lengths.shape, {x.shape[1]});
}

// 1 at the steps of each sequence that lie within its length.
Term LiveSteps(Term x, std::optional<Term> lengths) {
  const Shape shape = {x.shape()[0], x.shape()[1], 1};
  if (!lengths) return x.builder->Constant(1, shape);
  const Term checked = CheckedIndices(*lengths, shape[0] + 1, /*may_be_negative=*/false);
  return IfLess(Positions(*x.builder, shape, 0), Reshape(checked, {1, shape[1], 1}), 1.0, 0.0);
}

}  // namespace

// Returns the outputs, a workspace and the last states.
Outcome RecurrentRule(Context& call) {
  const Tensor x = call.tensor("x");
  const std::optional<Cell> cell = Parse<Cell>(call.text("mode"));
  const int64_t gates = cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
  const int64_t directions = call.flag("bidirectional") ? 2 : 1;
  const int64_t hidden = call.integer("hidden_size");
  const std::vector<Tensor> states = call.tensors("states");
  // Only the CPU's kernel ignores what the workspace holds.
  const bool has_state = !call.on_cpu() && call.tensor("workspace").shape != Shape{0};
  if (x.rank() != 3 || !cell || states.size() != (cell == Cell::kLstm ? 2 : 1) || has_state)
    return NotSupported("such a recurrence");
  RETURN_IF_ERROR(CheckWeights(call, x, gates, directions));
  const Shape state_shape = {call.integer("layers") * directions, x.shape[1], hidden};
  for (const Tensor& state : states) {
    RETURN_IF_ERROR(SameDType(call, x, state));
    if (!call.Equal(state.shape, state_shape)) return NotSupported("a state of another shape");
  }
  if (call.IsEmpty(x.shape)) return NotSupported("an empty sequence");

  const bool training = !call.flag("is_test");
  call.op().is_random = training;
  call.op().can_raise = call.has("lengths");
  if (!call.has("lengths") || AreLengths(call, call.tensor("lengths"), x)) {
    call.Describe({"x", "lengths", "states", "weights"},
                  forms::Recurrent{.mode = *cell,
                                   .layers = call.integer("layers"),
                                   .bidirectional = directions == 2,
                                   .p = call.real("dropout"),
                                   .seed = call.integer("seed"),
                                   .training = training});
  } else {
    call.LeaveToPaddle("its lengths are not one int for each sequence");
  }
  Argument outputs = call.New(x.dtype, {x.shape[0], x.shape[1], hidden * directions});
  Argument last = Argument::List({});
  for (const Tensor& state : states) last.items.push_back(call.New(x.dtype, state.shape));
  return Argument::Tuple({std::move(outputs), Workspace(), std::move(last)});
}

// The operands are the sequence, its lengths, the first states, two matrices for each pass over the
// sequence, and two biases for each.
Lowered LowerRecurrent(Site& site, const forms::Recurrent& form) {
  constexpr size_t kFirstState = 2;
  if (!form.training && site.gives_gradient())
    return Refuse("it needs a gradient outside training");
  const auto dropped = static_cast<float>(form.p);
  if (site.draw && (form.seed != 0 || !(dropped > 0 && dropped < 1)))
    return Refuse("its dropout has a seed, or drops all");
  const Cell cell = form.mode;
  const int64_t directions = form.bidirectional ? 2 : 1;
  const int64_t passes = form.layers * directions;
  const size_t state_count = cell == Cell::kLstm ? 2 : 1;
  // Paddle's backward raises if a weight is frozen.
  for (size_t i = kFirstState + state_count; i < site.operands.size(); ++i) {
    if (site.gives_gradient() && !site.NeedsGradient(i)) return Refuse("a weight is frozen");
  }
  Term x = site[0];
  const Size steps = x.shape()[0];
  const Size sequences = x.shape()[1];
  const Size width = site[kFirstState].shape()[2];
  const Term is_live = LiveSteps(x, site.operands[1]);

  std::vector<std::vector<Term>> last_states(state_count);
  std::vector<Term> outputs;                        // Of the current layer, in each direction.
  std::vector<std::shared_ptr<Term>> read_outputs;  // The same, as backward reads them.
  for (int64_t pass = 0; pass < passes; ++pass) {
    const auto directed = [&](Term each) { return pass % directions == 0 ? each : Flip(each, 0); };
    const size_t matrix = kFirstState + state_count + 2 * pass;
    const size_t bias = matrix + 2 * passes;
    const Term from_inputs = MatMul(AsRows(directed(x)), SwapLastAxes(site[matrix])) + site[bias];
    std::vector<Term> first;
    for (size_t i = 0; i < state_count; ++i) {
      first.push_back(AsRows(Slice(site[kFirstState + i], 0, pass, 1)));
    }
    const Term states =
        StatesOf({cell, Reshape(from_inputs, {steps, sequences, from_inputs.shape()[1]}),
                  Concat(first, 1), site[bias + 1], site[matrix + 1], directed(is_live),
                  read_outputs.emplace_back(std::make_shared<Term>())});
    for (size_t i = 0; i < state_count; ++i) {
      const Term last = Slice(states, 0, steps - 1, 1);
      last_states[i].push_back(Slice(last, 2, width * static_cast<int64_t>(i), width));
    }
    const Term hidden = directed(Slice(states, 2, 0, width));
    // A dead step gives zero, or NaN if its cell did.
    const Term if_dead = StopGradient(IfEqual(hidden, hidden, 0.0, hidden));
    outputs.push_back(IfEqual(is_live, 0.0, if_dead, hidden));
    if (std::ssize(outputs) < directions) continue;
    x = Distinct(Concat(std::exchange(outputs, {}), 2));
    for (int64_t side = 0; const auto& output : std::exchange(read_outputs, {})) {
      const Term own = Slice(x, 2, width * side, width);
      *output = side++ == 0 ? own : Flip(own, 0);
    }
    // All the layers but the last share one mask.
    if (site.draw && pass + 1 < passes) x = x * *site.draw / double{1 - dropped};
  }
  Terms results = {x};
  for (const std::vector<Term>& states : last_states) results.push_back(Concat(states, 0));
  return results;
}

Saves SavesOfRecurrent(const sir::Op& op) {
  const size_t first_weight = op.form.as<forms::Recurrent>().mode == Cell::kLstm ? 4 : 3;
  return {.operands = OperandsFrom(op, 0),
          .results = {0},
          .copied = OperandsFrom(op, 0),
          .decisive = OperandsFrom(op, first_weight),
          .strided = OperandsFrom(op, 1)};
}

}  // namespace sotd::ops

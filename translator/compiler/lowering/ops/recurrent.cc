// Recurrent layers, unrolled over time.

#include <string>
#include <utility>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// Bounds the size of a plan.
constexpr int64_t kMostCells = 512;

// The hidden state, then an LSTM's cell.
using State = std::vector<Term>;

State NextState(const std::string& mode, Term from_input, Term from_state, const State& state) {
  const Size& width = state[0].shape()[1];
  const auto gate = [&](Term all, int64_t index) { return Slice(all, 1, width * index, width); };
  const auto both = [&](int64_t index) {
    return gate(from_input, index) + gate(from_state, index);
  };
  if (mode == "LSTM") {
    const Term cell = Sigmoid(both(1)) * state[1] + Sigmoid(both(0)) * Tanh(both(2));
    return {Sigmoid(both(3)) * Tanh(cell), cell};
  }
  if (mode == "GRU") {
    const Term candidate = Tanh(gate(from_input, 2) + Sigmoid(both(0)) * gate(from_state, 2));
    return {(state[0] - candidate) * Sigmoid(both(1)) + candidate};
  }
  return {mode == "RNN_TANH" ? Tanh(both(0)) : IfLess(0.0, both(0), both(0), 0.0)};
}

Term StackOf(std::vector<Term> matrices) {
  for (Term& matrix : matrices) matrix = Reshape(matrix, {1, matrix.shape()[0], matrix.shape()[1]});
  return Concat(matrices, 0);
}

// The operands are the sequence, the first states, two matrices for each pass over the sequence,
// and two biases for each.
Results Recurrence(Site& site) {
  const std::string mode = site.Name("mode");
  const int64_t directions = site.Flag("bidirectional") ? 2 : 1;
  const int64_t passes = site.Int("layers") * directions;
  const size_t state_count = mode == "LSTM" ? 2 : 1;
  Term x = site[0];
  const Size& batch = x.shape()[1];
  if (!x.shape()[0].is_constant() || x.shape()[0].hint() > kMostCells / passes ||
      (!site.Flag("training") && !site.op.results[0].meta.stop_gradient)) {
    return {};
  }
  const int64_t length = x.shape()[0].hint();

  std::vector<std::vector<Term>> last_states(state_count);
  std::vector<Term> sequences;  // Of the current layer, in each direction.
  for (int64_t pass = 0; pass < passes; ++pass) {
    const size_t matrix = 1 + state_count + 2 * pass;
    const size_t bias = matrix + 2 * passes;
    const Term rows = Reshape(x, {batch * length, x.shape()[2]});
    const Term from_inputs = MatMul(rows, SwapLastAxes(site[matrix])) + site[bias];
    State state;
    for (size_t i = 1; i <= state_count; ++i) {
      state.push_back(Reshape(Slice(site[i], 0, pass, 1), {batch, site[i].shape()[2]}));
    }
    std::vector<Term> outputs(length);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = pass % directions == 0 ? step : length - 1 - step;
      const Term from_state = MatMul(state[0], SwapLastAxes(site[matrix + 1])) + site[bias + 1];
      state = NextState(mode, Slice(from_inputs, 0, batch * time, batch), from_state, state);
      outputs[time] = state[0];
    }
    for (size_t i = 0; i < state_count; ++i) last_states[i].push_back(state[i]);
    sequences.push_back(StackOf(outputs));
    if (std::ssize(sequences) == directions) x = Concat(std::exchange(sequences, {}), 2);
  }
  Results results = {x};
  for (const std::vector<Term>& states : last_states) results.push_back(StackOf(states));
  return results;
}

}  // namespace

Lowerings RecurrentLowerings() { return {{"rnn", Recurrence}}; }

}  // namespace sotd::compiler

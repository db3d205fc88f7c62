// Recurrent layers. Only the product with the state has to wait for the step before.

#include <memory>
#include <string>
#include <utility>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// One layer in one direction.
struct Pass {
  Cell cell;
  Term from_inputs;
  Term first_states;  // Side by side: the hidden one, then an LSTM's cell.
  Term bias;
  Term weights;
  Term is_live;
  // Set once the layer is lowered. Paddle's backward takes the hidden states from the output, where
  // a dead step leaves zeros. So it overlooks the first state of a short sequence in reverse.
  std::shared_ptr<const Term> output;
};

Cell CellNamed(const std::string& mode) {
  if (mode == "LSTM") return Cell::kLstm;
  return mode == "GRU" ? Cell::kGru : mode == "RNN_TANH" ? Cell::kTanh : Cell::kRelu;
}

// A row for each step of each sequence.
Term Rows(Term x) { return Reshape(x, {x.shape()[0] * x.shape()[1], x.shape()[2]}); }

// The states after each step. library/recurrences.inc has the form of records and slopes.
Term StatesOf(const Pass& pass) {
  const auto [cell, from_inputs, first_states, bias, weights, is_live, output] = pass;
  const Size steps = from_inputs.shape()[0];
  const Size sequences = from_inputs.shape()[1];
  const Size gates = weights.shape()[0];
  const Size width = weights.shape()[1];
  const Size states = first_states.shape()[1];
  const bool has_gates = cell == Cell::kLstm || cell == Cell::kGru;
  const Term records =
      Recurrent(Primitive::kRecurrence, cell, {from_inputs, first_states, bias, weights, is_live},
                {steps + 1, sequences, gates + width * (has_gates ? 2 : 1)});

  const auto hidden = [=] {
    const Term first = Reshape(Slice(pass.first_states, 1, 0, width), {1, sequences, width});
    return Concat({first, *pass.output}, 0);
  };
  const auto slopes = [=](Term dy) {
    return Recurrent(Primitive::kRecurrenceGradient, pass.cell,
                     {dy, records, pass.first_states, hidden(), pass.weights, pass.is_live},
                     {steps + 1, sequences, width * (has_gates ? 4 : 1)});
  };
  const auto of_steps = [=](Term all, const Size& start, const Size& size) {
    return Slice(Slice(all, 0, 0, steps), 2, start, size);
  };
  const auto of_product = [=](Term dy) { return Rows(of_steps(slopes(dy), 0, gates)); };

  Term y = Slice(Slice(records, 0, 1, steps), 2, 0, states);
  y = WithExtraGradient(y, from_inputs, [=](Term dy) {
    if (pass.cell != Cell::kGru) return of_steps(slopes(dy), 0, gates);
    return Concat({of_steps(slopes(dy), 0, width * 2), of_steps(slopes(dy), gates, width)}, 2);
  });
  y = WithExtraGradient(y, first_states, [=](Term dy) {
    return Reshape(Slice(Slice(slopes(dy), 0, steps, 1), 2, 0, states), {sequences, states});
  });
  y = WithExtraGradient(y, bias,
                        [=](Term dy) { return Reshape(Sum(of_product(dy), {0}), {gates}); });
  return WithExtraGradient(y, weights, [=](Term dy) {
    return MatMul(SwapLastAxes(of_product(dy)), Rows(Slice(hidden(), 0, 0, steps)));
  });
}

// 1 at the steps of each sequence that lie within its length.
Term LiveSteps(Term x, std::optional<Term> lengths) {
  const Shape shape = {x.shape()[0], x.shape()[1], 1};
  if (!lengths) return x.builder->Constant(1, shape);
  const Term checked = CheckedIndices(*lengths, shape[0] + 1, /*may_be_negative=*/false);
  return IfLess(Positions(*x.builder, shape, 0), Reshape(checked, {1, shape[1], 1}), 1.0, 0.0);
}

// The operands are the sequence, its lengths, the first states, two matrices for each pass over the
// sequence, and two biases for each.
Results Recurrence(Site& site) {
  constexpr size_t kFirstState = 2;
  if (!site.Flag("training") && site.gives_gradient()) return {};
  const auto dropped = static_cast<float>(site.Real("p"));
  if (site.draw && (site.Int("seed") != 0 || !(dropped > 0 && dropped < 1))) return {};
  const Cell cell = CellNamed(site.Name("mode"));
  const int64_t directions = site.Flag("bidirectional") ? 2 : 1;
  const int64_t passes = site.Int("layers") * directions;
  const size_t state_count = cell == Cell::kLstm ? 2 : 1;
  // Paddle's backward raises if a weight is frozen.
  for (size_t i = kFirstState + state_count; i < site.operands.size(); ++i) {
    if (site.gives_gradient() && !site.NeedsGradient(i)) return {};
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
    const Term from_inputs = MatMul(Rows(directed(x)), SwapLastAxes(site[matrix])) + site[bias];
    std::vector<Term> first;
    for (size_t i = 0; i < state_count; ++i) {
      first.push_back(Rows(Slice(site[kFirstState + i], 0, pass, 1)));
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
  Results results = {x};
  for (const std::vector<Term>& states : last_states) results.push_back(Concat(states, 0));
  return results;
}

}  // namespace

Lowerings RecurrentLowerings() { return {{"rnn", Recurrence}}; }

}  // namespace sotd::compiler

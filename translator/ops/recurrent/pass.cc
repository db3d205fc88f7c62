#include "translator/ops/recurrent/pass.h"

namespace sotd::ops {

Term AsRows(Term x) { return Reshape(x, {x.shape()[0] * x.shape()[1], x.shape()[2]}); }

Term StatesOf(const Pass& pass) {
  const auto [cell, from_inputs, first_states, bias, weights, is_live, output] = pass;
  const Size steps = from_inputs.shape()[0];
  const Size sequences = from_inputs.shape()[1];
  const Size gates = weights.shape()[0];
  const Size width = weights.shape()[1];
  const Size states = first_states.shape()[1];
  const compiler::CellWidths widths = WidthsOf(cell);
  const Term records =
      Recurrent(Primitive::kRecurrence, cell, {from_inputs, first_states, bias, weights, is_live},
                {steps + 1, sequences, gates + width * widths.kept});

  const auto hidden = [=] {
    const Term first = Reshape(Slice(pass.first_states, 1, 0, width), {1, sequences, width});
    return Concat({first, *pass.output}, 0);
  };
  const auto slopes = [=](Term dy) {
    return Recurrent(Primitive::kRecurrenceGradient, pass.cell,
                     {dy, records, pass.first_states, hidden(), pass.weights, pass.is_live},
                     {steps + 1, sequences, width * widths.slopes});
  };
  const auto of_steps = [=](Term all, const Size& start, const Size& size) {
    return Slice(Slice(all, 0, 0, steps), 2, start, size);
  };
  const auto of_product = [=](Term dy) { return AsRows(of_steps(slopes(dy), 0, gates)); };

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
    return MatMul(SwapLastAxes(of_product(dy)), AsRows(Slice(hidden(), 0, 0, steps)));
  });
}

}  // namespace sotd::ops

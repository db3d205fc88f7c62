#pragma once

// One recurrent layer in one direction. Only its product with the state has to wait for the step
// before.

#include <memory>

#include "translator/ops/family.h"

namespace sotd::ops {

using forms::Cell;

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

// A row for each step of each sequence.
Term AsRows(Term x);

// The states after each step. The library's recurrences.inc has the form of records and
// slopes.
Term StatesOf(const Pass& pass);

}  // namespace sotd::ops

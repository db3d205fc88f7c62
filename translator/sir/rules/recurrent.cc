// A stack of LSTM, GRU or plain recurrent layers, over a whole sequence.

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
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

// Returns the outputs, a workspace and the last states.
Outcome Recur(Context& call) {
  const Tensor x = call.tensor("x");
  const std::string mode(call.text("mode"));
  const int64_t gates = mode == "LSTM" ? 4 : mode == "GRU" ? 3 : 1;
  const int64_t directions = call.flag("bidirectional") ? 2 : 1;
  const int64_t hidden = call.integer("hidden_size");
  const std::vector<Tensor> states = call.tensors("states");
  if (x.rank() != 3 || (gates == 1 && mode != "RNN_TANH" && mode != "RNN_RELU") ||
      states.size() != (mode == "LSTM" ? 2 : 1) || call.tensor("workspace").shape != Shape{0}) {
    return NotSupported("such a recurrence");
  }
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
    call.Describe({"x", "lengths", "states", "weights"}, {{"mode", mode},
                                                          {"layers", call.integer("layers")},
                                                          {"bidirectional", directions == 2},
                                                          {"p", call.real("dropout")},
                                                          {"seed", call.integer("seed")},
                                                          {"training", training}});
  }
  Argument outputs = call.New(x.dtype, {x.shape[0], x.shape[1], hidden * directions});
  Argument last = Argument::List({});
  for (const Tensor& state : states) last.items.push_back(call.New(x.dtype, state.shape));
  return Argument::Tuple({std::move(outputs), Workspace(), std::move(last)});
}

}  // namespace

std::vector<Rule> RecurrentRules() {
  return {
      {"rnn",
       "Tensor x, Tensors states, Tensors weights, Data? lengths, Data workspace, float dropout, "
       "bool bidirectional, int input_size, int hidden_size, int layers, str mode, int seed, "
       "bool is_test",
       Recur, kFloats, kEmptyToo},
  };
}

}  // namespace sotd::sir

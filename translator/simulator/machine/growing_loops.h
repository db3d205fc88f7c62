#pragma once

// Loops are unrolled, except those that *grow*: each turn makes the same calls, with the same
// tensors of the worker's, but at other sizes. Decoding is such a loop:
//
//   while ids.shape[1] < limit:
//       ids = paddle.concat([ids, model(ids)[:, -1:].argmax(-1)], axis=1)
//
// Unrolled, it would need a graph for each length, with kernels for each turn. So it breaks at its
// jump back, and one graph with symbolic sizes serves all later turns.
//
// A function that builds a mask row by row would need a graph for each length too. Its turns are
// too short for a break in each, so the interpreter gets the whole call.

#include <cstddef>
#include <map>
#include <utility>

#include "translator/simulator/machine/frame.h"

namespace sotd::simulator {

class Machine;

// Hashes of the ops of one turn.
struct Turn {
  size_t calls = 0;
  size_t sizes = 0;
};

class GrowingLoops {
 public:
  // The frame has just jumped back, at a safepoint. Throws Interrupt if that loop is not to be
  // unrolled.
  void EndTurn(Machine& m, const Frame& frame);

 private:
  struct Loop {
    Tick first_jump = 0;
    size_t op_count = 0;  // Of the graph, when the latest turn ended.
    Turn turn;
    size_t growing_turns = 0;  // In a row.
  };

  std::map<std::pair<const Frame*, int>, Loop> loops_;  // By their first instruction.
};

}  // namespace sotd::simulator

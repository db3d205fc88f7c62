#pragma once

// The last pass over SIR. It cuts the graph into *regions*, each of which becomes one compiled
// program, and replay steps for the ops between them. An op that needs nothing from a region moves
// before it, so as not to end it:
//
//   a = exp x; b = qr y; c = a * b    becomes    replay {b}; region {a, c}
//
// It also finds a region's *boundaries*: the tensors at which its backward is cut into autograd
// nodes. A `backward` or `grad` whose whole tape lies in the region joins it, and needs none of
// those.

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "translator/compiler/target.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// A tensor of a region at which autograd must be able to stop.
struct Boundary {
  enum class Kind : uint8_t {
    kOutput,  // It has a backward of its own, which ends at other boundaries and the region's
              // inputs.
    kHidden,  // Likewise, but only its gradient leaves the region: several backwards add to it.
    kView,    // Of an output. Paddle makes it, and takes its gradient back.
  };

  Kind kind = Kind::kOutput;
  sir::ValueId value = 0;
  size_t op = 0;  // The last that makes or writes it.
  // A backward in the region has freed its history. It needs a node only so that the next raises.
  bool is_spent = false;
};

// A stretch of a graph's ops, by their indices: replay steps, a region, and more replay steps.
// Ops that set the grad mode may be left out, since every op knows its mode.
struct Segment {
  size_t begin = 0;
  size_t end = 0;
  // Ops that need nothing from the region. One that is also in the region is its draw.
  std::vector<size_t> before;
  std::vector<size_t> region;
  // Views of the region's outputs. They are also in the region, for the sake of its other ops.
  std::vector<size_t> after;
  std::map<size_t, std::string> refusals;  // For each op that is replayed, why.
  size_t unneeded_count = 0;               // Of the ops that are dropped.

  std::vector<sir::ValueId> outputs;
  std::vector<Boundary> boundaries;  // In the order of their ops.
  // It has a `grad`, or its gradients will be differentiated. Its backwards then go back to
  // Paddle's kernels by a rerun (autodiff/rerun.h), and none ends at a hidden boundary that is not
  // spent.
  bool has_derivatives = false;
  // The inputs and outputs that keep their contents: the caller never sees their memory, and no
  // later op writes to it.
  std::set<sir::ValueId> unreachable;
};

struct PartitionOptions {
  // Otherwise a region that would cost more than its ops do in Paddle is left to replay.
  bool even_if_small = false;
  bool expects_derivatives = false;
};

// Cuts the graph into the longest regions.
std::vector<Segment> Partition(const sir::Graph& graph, const Target& target,
                               const PartitionOptions& options);

std::string Dump(const std::vector<Segment>& segments);

}  // namespace sotd::compiler

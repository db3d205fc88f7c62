#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "translator/simulator/objects/heap.h"

namespace sotd::sir {
struct Argument;
struct Graph;
struct TensorMeta;
}  // namespace sotd::sir

namespace sotd::simulator {

// Ties the simulation's tensors to the graph that computes them.
class Tensors {
 public:
  explicit Tensors(Heap& heap);
  ~Tensors();

  // Records a call of one of Paddle's native functions, and returns what it would return.
  Value CallLeaf(const std::string& callee, const Values& arguments,
                 const std::vector<std::string>& keywords = {});

  // As it is now. The reference lasts until the next call.
  const sir::TensorMeta& MetaOf(Value tensor);
  bool IsGradEnabled();
  size_t op_count() const;

  // The graph that gives `outputs`, unless there are no ops. Appends the guard nodes that feed it.
  std::optional<sir::Graph> Finish(const Values& outputs, std::vector<uint32_t>& input_nodes);

 private:
  struct Recording;

  Recording& Begin();
  uint32_t GraphValueOf(Value value);
  sir::Argument ToArgument(Value value, int& depth);
  Value FromArgument(const sir::Argument& argument);

  Heap* heap_;
  std::unique_ptr<Recording> recording_;  // Made on first use, since it guards Paddle's modes.
};

}  // namespace sotd::simulator

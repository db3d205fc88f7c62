#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "translator/simulator/objects/heap.h"
#include "translator/sir/builder.h"

namespace sotd::simulator {

// Ties the numbers that vary, which the guards compute, to the graph's symbols and scalar inputs.
class Sizes {
 public:
  Sizes(Heap& heap, sir::Builder& builder) : heap_(&heap), builder_(&builder) {}

  // The input that stands for a symbol, and the reverse.
  sir::ValueId InputFor(Value symbol);
  Value SymbolOf(sir::ValueId input) const { return symbols_.at(input); }

  // Of an int of 64 bits. Arithmetic that the graph can do is handed to it.
  sir::Size SizeOf(Value integer);
  Value ValueOf(const sir::Size& size);
  Values ValuesOf(const sir::Shape& sizes);
  // Unset unless the value is a constant int, or made of tensors' sizes alone.
  std::optional<sir::Size> AsTensorSize(Value value);
  // Unset unless one of the two is a LearnedInt, and the other an int of 64 bits too.
  std::optional<std::pair<sir::Size, sir::Size>> AsLearnedPair(Value left, Value right);
  // Whether the size is negative, or else zero. Unset if that depends on data.
  std::optional<bool> Certainly(const sir::Size& size, bool asks_negative) const;
  // Answers by its hint. The graph fails in a call for which that is wrong.
  bool GuessIfZero(const sir::Size& size);
  bool IsSizeNode(uint32_t node) const { return of_tensors_.contains(node); }

  // Guards the meta of one of the worker's tensors, with a symbol for each size that varies.
  sir::ValueId AddTensorInput(Value tensor);
  // Guards what the builder has assumed since the last time. Plans see to learned sizes.
  void GuardAssumptions();

 private:
  struct Axis {
    Path path;
    sir::Size size;
  };

  // A value that the guards compute, for a size expression of the graph.
  Value Materialize(const sir::Size& size);
  Value MaterializeSum(const sir::Size& sum);
  bool Varies(Value tensor, Fact meta, int axis, int64_t size) const;
  bool HasVaryingGap(Value tensor, Fact fact, const sir::TensorMeta& meta) const;
  sir::Size SizeOfAxis(Fact fact);
  void ReadStrides(Fact strides, sir::TensorMeta& meta);
  void RequireEqual(Fact fact, const sir::Size& size);
  Fact Item(Fact tuple, int index);

  Heap* heap_;
  sir::Builder* builder_;
  absl::flat_hash_map<uint32_t, sir::ValueId> inputs_;  // By guard node.
  absl::flat_hash_map<sir::ValueId, Value> symbols_;
  absl::flat_hash_map<uint32_t, sir::Size> sizes_;  // By guard node.
  std::map<sir::Size, Value, sir::Size::Order> values_;
  std::vector<Axis> axes_;
  absl::flat_hash_set<uint32_t> of_tensors_;  // The guard nodes that give sizes of tensors.
  size_t guarded_assumptions_ = 0;
  int depth_ = 0;
};

}  // namespace sotd::simulator

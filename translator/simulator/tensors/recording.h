#pragma once

// What `Tensors` keeps once it has met a tensor. Only its own files include this.

#include <string>

#include "absl/container/flat_hash_map.h"
#include "translator/ops/op_set.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/tensors/known_data.h"
#include "translator/simulator/tensors/sizes.h"
#include "translator/simulator/tensors/tensors.h"
#include "translator/sir/builder.h"

namespace sotd::simulator {

class WorkerInference : public sir::Inference {
 public:
  explicit WorkerInference(Knowledge& knowledge) : knowledge_(&knowledge) {}

  absl::StatusOr<std::string> Infer(const std::string& request) override {
    return knowledge_->Infer(request);
  }

 private:
  Knowledge* knowledge_;
};

struct Tensors::Recording {
  Recording(Heap& heap, bool grad_enabled)
      : inference(heap.facts().unguarded()),
        builder(ops::PaddleOps(), grad_enabled, inference),
        sizes(heap, builder) {}

  FormulaPtr DataOf(Heap& heap, sir::ValueId tensor) {
    if (const auto known = known_data.find(tensor); known != known_data.end()) return known->second;
    const FormulaPtr formula = FormulaOfTensor(heap, builder, sizes, tensor);
    return known_data[tensor] = formula;
  }

  WorkerInference inference;
  sir::Builder builder;
  Sizes sizes;
  absl::flat_hash_map<sir::ValueId, Value> objects;          // The tensors.
  absl::flat_hash_map<sir::ValueId, FormulaPtr> known_data;  // Until the graph next changes.
  // The objects by which the latest call named gradients. It may return them.
  absl::flat_hash_map<sir::ValueId, Value> named_gradients;
  bool knows_amp = false;
};

}  // namespace sotd::simulator

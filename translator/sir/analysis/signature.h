#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "translator/sir/argument.h"

namespace sotd::sir {

struct Parameter {
  enum class Type : uint8_t {
    kTensor,  // A gradient flows to it.
    kData,    // A tensor that no gradient flows to.
    // The same, but it may be uninitialized, and so have no meta. An empty one then stands for it.
    kWorkspace,
    kTensors,  // A list or tuple of kTensor.
    kNumber,   // A bool, int or float that may stay an input of the graph.
    kAny,      // The rule looks for itself. A gradient flows to it if it is a tensor.
    // Scalar inputs in the rest are specialized.
    kBool,
    kInt,
    kFloat,
    kInts,  // A list or tuple.
    kAxes,  // The same, or one int.
    kStr,
    kDType,
    kPlace,
    // Sizes in the ones above are fixed. In the rest they stay, and so do those that tensors hold.
    kSize,
    kSizes,      // A list or tuple.
    kSomeSizes,  // The same, or one size.
    kIndex,      // A tuple. No gradient flows to its tensors.
  };

  Type type;
  bool takes_none;
  bool takes_tensor;  // Of one element, for a number. Paddle calls such a parameter a Scalar.
  bool takes_data;    // Even such a tensor whose element is unknown. It gets no gradient.
  std::vector<std::string_view> names;  // The rule's name for it, then other keywords.
  std::optional<Argument> fallback;
};

using Signature = std::vector<Parameter>;

// Reads text such as "Tensor x|input, axes? axis|dim=None, bool keepdim=False", in which `?` lets
// an argument be None, and `|Tensor` after `int` or `float` lets it be a tensor, as a `number`
// always may. With `|Data`, that tensor need not be a constant. A default is None, a bool, an int
// or a string in single quotes. The text is a literal of ours, and the result points into it.
Signature ParseSignature(std::string_view text);

}  // namespace sotd::sir

#pragma once

// Kernels that call a routine of library/.

#include <optional>
#include <string>

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// A pointer to each operand, and one to the result.
std::string ArraysOf(const EmitContext& context, NodeId id, KernelText& text);

// Nothing unless the cluster is a copy that changes the innermost axis.
std::optional<KernelText> EmitTranspose(const EmitContext& context, const Cluster& cluster);

const char* NameInLibrary(Cell cell);
KernelText EmitRecurrent(const EmitContext& context, NodeId id);

struct WindowRoutine {
  std::string name;
  // Which has the image's shape, and which the windows' results': an operand, or -1 for the node.
  int image;
  int result;
};

// The library's WindowSizes. They let threads divide the kernel, if `work` may be worth it.
std::string WindowSizesText(const Shape& image, const Shape& result, const Window& window,
                            const Size& work, KernelText& text);

// Pooling, and the gradients of a depthwise convolution.
KernelText EmitWindowed(const EmitContext& context, NodeId id, const WindowRoutine& routine);

KernelText EmitTrellis(const EmitContext& context, NodeId id);
KernelText EmitMaxOfTaps(const EmitContext& context, NodeId id);
KernelText EmitBoxPool(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler

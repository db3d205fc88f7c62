#include "translator/compiler/cpu/emit/filters.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/emit/loops.h"
#include "translator/compiler/cpu/emit/products.h"
#include "translator/compiler/cpu/emit/routines.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// A forward pass. With stride 1, the image's gradient is one too: over the result's gradient, with
// the taps reversed, and the filters and channels swapped.
struct ForwardPass {
  ForwardPass(const EmitContext& context, NodeId id)
      : node(context.node(id)),
        is_reversed(node.primitive == Primitive::kConvolutionImageGradient),
        from(context.node(node.operands[0]).shape),
        to(node.primitive == Primitive::kConvolutionWeightGradient
               ? context.node(node.operands[1]).shape
               : node.shape),
        window(is_reversed ? TurnedRound(node.as<Window>()) : node.as<Window>()),
        packing(context.layout.graph.PackingOf(node.operands[1])) {}

  int64_t taps() const { return window.size[0] * window.size[1]; }
  int64_t taps_of_phase() const { return window.size[0] / window.strides[0]; }  // Along a side.

  // The library's ConvolutionSizes.
  std::string SizesText(KernelText& text) const {
    Shape strides = {from[1] * taps(), taps(), 1};
    if (is_reversed) strides = {taps(), to[1] * taps(), -1};
    if (packing != Packing::kNone) strides = {0, 0, 0};
    const Size work = CountOf(to) * from[1] * taps() / 16;
    const std::string windows = WindowSizesText(from, to, window, work, text);
    const std::string filters = text.Number(to[1]);
    return absl::Substitute("{$0, $1, $2}", windows, filters, text.Numbers(strides));
  }

  const Node& node;
  bool is_reversed;
  const Shape& from;
  const Shape& to;
  Window window;
  Packing packing;
};

// How many neighbours in a line share their loads: those that waste the fewest at its end.
int64_t NeighboursOf(const Size& line) {
  if (!line.is_constant()) return kMostNeighbours;
  const auto covered = [&](int64_t count) { return DivideRoundingUp(line.hint(), count) * count; };
  const bool wastes = covered(kMostNeighbours - 1) < covered(kMostNeighbours);
  return std::min(line.hint(), kMostNeighbours - (wastes ? 1 : 0));
}

// The parts of the workspace of library/routines/winograd.inc, each with the most that padding can
// add.
Size WinogradElementsOf(const ForwardPass& pass, int64_t width) {
  constexpr int64_t kPadding = 48;  // Of a point, and of the channels.
  const int64_t side = pass.taps_of_phase() + 3;
  const int64_t phases = pass.window.strides[0] * pass.window.strides[1];
  const int64_t depth = phases * kDeepestBlock / pass.taps();  // Of a block.
  const Size& channels = pass.from[1];
  const Size patches = PatchesOf(pass.to);
  const int64_t count =
      patches.is_constant() ? std::min(patches.hint(), kMostPatches) : kMostPatches;
  const Size blocks = channels / 16 + 1;  // Only the last has fewer channels than that.
  const Size of_point = (depth + kMostPatches) * width + (blocks + 2) * kPadding +
                        (channels + depth / phases + kPadding) * phases * count;
  return kDeepestBlock * width + side * side * of_point;
}

}  // namespace

void EmitDepthwise(const EmitContext& context, NodeId id, const Cluster* epilogue,
                   KernelText& text) {
  const Node& node = context.node(id);
  const int64_t taps = node.as<Window>().size[1];
  if (node.primitive == Primitive::kConvolutionWeightGradient) {
    const int64_t at_once = DivideRoundingUp(taps, DivideRoundingUp(taps, kMostTapsAtOnce));
    const bool has_planes = node.shape[0] == 1 && node.as<Window>().strides[1] == 1;
    const std::string routine = has_planes ? "WeightGradientOfPlanes"
                                           : absl::StrCat("DepthwiseWeightGradient<", at_once, ">");
    text = EmitWindowed(context, id, {routine, 0, 1});
    return;
  }
  if (node.primitive != Primitive::kConvolution && node.as<Window>().strides != Dims{1, 1}) {
    text = EmitWindowed(context, id, {"DepthwiseImageGradient", -1, 0});
    return;
  }

  const ForwardPass pass(context, id);
  const Window& window = pass.window;
  const std::string arrays = ArraysOf(context, id, text);
  const std::string finish = EmitEpilogue(context, epilogue, text);
  const std::string sizes =
      WindowSizesText(pass.from, pass.to, window, CountOf(pass.to) * pass.taps() / 4, text);
  const int64_t neighbours = NeighboursOf(pass.to[3]);
  const int64_t lanes = LanesOf(context.target, node.dtype);
  std::string routine = "DepthwiseByPixels";
  if (taps <= kWidestRowOfTaps && window.strides[1] <= 2 && pass.to[1].is_constant() &&
      pass.to[1].hint() >= lanes &&
      std::max(window.padding_before[1], window.padding_after[1]) < taps) {
    routine = absl::Substitute("DepthwiseByLines<$0, $1, $2>", taps, window.strides[1], neighbours);
    if (!pass.to[3].is_constant()) {
      routine = absl::Substitute("($0 < $1 ? DepthwiseByPixels : $2)", text.Number(pass.to[3]),
                                 neighbours, routine);
    }
  }
  text.Line(absl::Substitute("$0($1, $2, $3, $4);", routine, arrays, sizes,
                             pass.is_reversed ? -1 : 1, finish));
}

void EmitImplicit(const EmitContext& context, NodeId id, const Cluster* epilogue,
                  KernelText& text) {
  const ForwardPass pass(context, id);
  const DType dtype = pass.node.dtype;
  Microkernels chosen = ChooseMicrokernels(CountOf(pass.to) / pass.to[1], pass.to[1], dtype,
                                           pass.packing, context.target);
  chosen.fewer_rows = FewerRowsThan(chosen.rows);  // It may take one short line at a time.
  const std::string arrays = ArraysOf(context, id, text);
  const std::string finish = EmitEpilogue(context, epilogue, text);
  const std::string sizes = pass.SizesText(text);
  text.Line(absl::Substitute("Convolve($0, $1, $2, $3, $4);", arrays, sizes, NameOf(chosen), finish,
                             text.Workspace(WorkspaceBytesOf(chosen, dtype), "float")));
}

void EmitWinograd(const EmitContext& context, NodeId id, const Cluster* epilogue,
                  KernelText& text) {
  const ForwardPass pass(context, id);
  const DType dtype = pass.node.dtype;
  const bool is_of_weights = pass.node.primitive == Primitive::kConvolutionWeightGradient;
  // The products of the weights' gradient have a row for each channel of a block.
  const Size rows = is_of_weights ? 2 * kWinogradChannels : PatchesOf(pass.to);
  const Microkernels chosen =
      ChooseMicrokernels(rows, pass.to[1], dtype, pass.packing, context.target);
  const Size bytes =
      BytesOf({WinogradElementsOf(pass, chosen.width)}, dtype) + WorkspaceBytesOf(chosen, dtype);
  const std::string arrays = ArraysOf(context, id, text);
  const std::string sizes = pass.SizesText(text);
  const std::string workspace = text.Workspace(bytes, "float");
  if (is_of_weights) {
    text.Line(absl::Substitute("WinogradWeightGradient<$0>($1, $2, $3, $4);", pass.taps_of_phase(),
                               arrays, sizes, NameOf(chosen), workspace));
    return;
  }
  const std::string finish = EmitEpilogue(context, epilogue, text);
  text.Line(absl::Substitute("ConvolveByWinograd<$0>($1, $2, $3, $4, $5, $6);",
                             pass.taps_of_phase(), arrays, sizes, NameOf(chosen), finish, workspace,
                             pass.packing == Packing::kTransformed));
}

}  // namespace sotd::compiler

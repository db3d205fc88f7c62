#include "translator/compiler/cpu/emit/bands.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/emit/filters.h"
#include "translator/compiler/cpu/emit/products.h"

namespace sotd::compiler {

KernelText EmitBandLoop(const EmitContext& context, const BandLoop& loop) {
  EmitContext inner = context;
  KernelText text(context.expressions);
  text.KeepToChunks();
  text.Open("Stage stages[] =");
  for (const BandLoop::Stage& stage : loop.stages) {
    const std::string numbers =
        text.Numbers({stage.image_lines, stage.result_lines, stage.window, stage.stride,
                      stage.padding, stage.dilation, stage.line});
    const Size bytes = BufferBytes(stage.held_lines * stage.line, DType::kFloat32);
    const std::string buffer = stage.buffered.empty() ? "nullptr" : text.Workspace(bytes, "float");
    text.Line(absl::Substitute("{$0, $1},", numbers, buffer));
  }
  text.Close();
  text.Line(";");
  const std::string batch = text.Number(loop.batch);
  const std::string height = text.Number(loop.height);
  const size_t count = loop.stages.size();
  text.Open(absl::Substitute(
      "for (Range rest = chunk.Of($0 * stages[$1].y.result); NextBand(stages, $2, rest, $3);)",
      batch, count - 1, count, height));
  for (size_t i = 0; i < count; ++i) {
    const BandLoop::Stage& stage = loop.stages[i];
    text.Line(absl::Substitute("float* const lines$0 = stages[$0].Result();", i));
    for (const NodeId id : stage.buffered) inner.local_buffers[id] = absl::StrCat("lines", i);
    text.Open(absl::Substitute("if (stages[$0].work.size() > 0)", i));
    text.Line(absl::Substitute("const Chunk chunk = stages[$0].ChunkOfWork($1);", i, batch));
    const NodeId id = stage.producer.root();
    auto* const emit = context.node(id).primitive == Primitive::kMatMul      ? EmitProduct
                       : IsDepthwise(context.layout.graph, context.node(id)) ? EmitDepthwise
                                                                             : EmitImplicit;
    emit(inner, id, stage.epilogue ? &*stage.epilogue : nullptr, text);
    text.Close();
  }
  text.Close();
  return text;
}

}  // namespace sotd::compiler

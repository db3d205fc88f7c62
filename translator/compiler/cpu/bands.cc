#include "translator/compiler/cpu/bands.h"

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

using Stage = BandLoop::Stage;

// Gives the bytes of all buffers.
int64_t SetHeight(BandLoop& loop, int64_t height) {
  int64_t elements = 0;
  int64_t lines = loop.height = height;
  for (Stage& stage : loop.stages | std::views::reverse) {
    stage.held_lines = stage.buffered.empty() ? 0 : std::min(lines, stage.result_lines);
    elements += stage.held_lines * stage.line;
    lines = (lines - 1) * stage.stride + (stage.window - 1) * stage.dilation + 1;
  }
  return elements * sir::ByteCount(DType::kFloat32);
}

class BandFormer {
 public:
  BandFormer(const Layout& layout, std::vector<Cluster>& clusters, const Target& target)
      : layout_(layout), graph_(layout.graph), clusters_(clusters), target_(target) {
    for (size_t index = 0; index < clusters.size(); ++index) {
      for (const NodeId id : clusters[index].stored) makers_[id] = index;
      for (const NodeId id : clusters[index].members) {
        for (const NodeId operand : graph_[id].operands) {
          if (MemberBehind(graph_, clusters[index], operand) < 0)
            readers_[layout.placements[operand].owner].insert(index);
        }
      }
    }
  }

  void Run() && {
    for (size_t index = 0; index < clusters_.size(); ++index) TryAround(index);
    std::vector<Cluster> result;
    for (size_t index = 0; index < clusters_.size(); ++index) {
      if (const auto loop = loops_.find(index); loop != loops_.end()) {
        result.push_back(std::move(loop->second));
      } else if (!taken_.contains(index)) {
        result.push_back(std::move(clusters_[index]));
      }
    }
    clusters_ = std::move(result);
  }

 private:
  const Node& NodeOf(size_t index) const { return graph_[clusters_[index].root()]; }
  // The last cluster of the stage that starts there.
  size_t EndOf(size_t index) const {
    return index + 1 < clusters_.size() && clusters_[index + 1].epilogue ? index + 1 : index;
  }

  bool IsByRows(NodeId matrix) const {
    return layout_.placements[matrix].strides == DenseStrides(graph_[matrix].shape);
  }

  bool HasOnlyReader(NodeId id, size_t reader) const {
    const auto found = readers_.find(id);
    return layout_.placements[id].owner == id && !layout_.ports.contains(id) &&
           found != readers_.end() && found->second == std::set{reader};
  }

  // Whether the first stage makes just one value, which only the second reads, as its images.
  bool Feeds(size_t first, size_t second) const {
    const Cluster& last = clusters_[EndOf(first)];
    const Node& reader = NodeOf(second);
    const Placement& read = layout_.placements[reader.operands[0]];
    const NodeId value = last.stored[0];
    return last.stored.size() == 1 && read.owner == value && read.offset == 0 &&
           HasOnlyReader(value, second) && graph_[value].dtype == DType::kFloat32 &&
           layout_.placements[reader.operands[1]].owner != value &&
           CountOf(graph_[value].shape) == CountOf(graph_[reader.operands[0]].shape) &&
           (!last.epilogue ||
            (HasOnlyReader(last.epilogue->producer, EndOf(first)) &&
             layout_.placements[value].strides == DenseStrides(last.domain, last.order)));
  }

  // Nothing unless one kernel of ours computes it by the lines of such images.
  std::optional<Stage> StageAt(size_t index, const Shape& images) const {
    const Node& node = NodeOf(index);
    if (taken_.contains(index) || node.dtype != DType::kFloat32) return std::nullopt;
    Stage stage = {clusters_[index]};
    if (EndOf(index) != index) stage.epilogue = clusters_[index + 1];
    stage.image_lines = stage.result_lines = images[2].hint();
    if (node.primitive == Primitive::kMatMul) {
      if (node.shape.size() != 2 || node.shape[0] != CountOf(images) / images[1] ||
          !node.shape[1].is_constant() || !IsByRows(clusters_[index].root()) ||
          GoesToOneDnn(graph_, node, target_) || SuitsDotProducts(layout_, node)) {
        return std::nullopt;
      }
      stage.line = (images[3] * node.shape[1]).hint();
      return stage;
    }
    if (node.primitive != Primitive::kConvolution || node.shape != images) return std::nullopt;
    const Size& image_lines = graph_[node.operands[0]].shape[2];
    const std::vector<ConvolutionMethod> methods = PossibleMethods(graph_, node, target_);
    if (!image_lines.is_constant() || methods.size() > 1 ||
        methods[0] > ConvolutionMethod::kImplicit)
      return std::nullopt;
    const auto& window = node.as<Window>();
    stage.image_lines = image_lines.hint();
    stage.window = window.size[0];
    stage.stride = window.strides[0];
    stage.padding = window.padding_before[0];
    stage.dilation = window.dilations[0];
    stage.line = (images[3] * images[1]).hint();
    return stage;
  }

  static bool IsLarge(const Shape& images) {
    return BytesOf({images.begin() + 1, images.end()}, DType::kFloat32).hint() >= kLargeValueBytes;
  }

  void TryAround(size_t depthwise) {
    const Node& node = NodeOf(depthwise);
    if (node.primitive != Primitive::kConvolution || !IsDepthwise(graph_, node)) return;
    const Shape& from = graph_[node.operands[0]].shape;
    if (!sir::AreConstants({from.begin() + 1, from.end()})) return;
    std::map<size_t, Stage> stages;
    const auto add = [&](size_t index, const Shape& images) {
      const std::optional<Stage> stage = StageAt(index, images);
      if (stage) stages[index] = *stage;
      return stage.has_value();
    };
    if (!add(depthwise, node.shape)) return;
    const auto maker = makers_.find(layout_.placements[node.operands[0]].owner);
    if (maker != makers_.end() && IsLarge(from)) {
      const size_t first = maker->second - (clusters_[maker->second].epilogue ? 1 : 0);
      if (Feeds(first, depthwise) && StageAt(first, from) &&
          (NodeOf(first).primitive != Primitive::kMatMul || NodeOf(first).shape[1] == from[1])) {
        add(first, from);
      }
    }
    const auto readers = readers_.find(clusters_[EndOf(depthwise)].stored[0]);
    if (readers != readers_.end() && IsLarge(node.shape)) {
      const size_t next = *readers->second.begin();
      const Node& reader = NodeOf(next);
      if (reader.primitive == Primitive::kMatMul && IsByRows(reader.operands[0]) &&
          Feeds(depthwise, next))
        add(next, node.shape);
    }
    if (stages.size() > 1) Join(std::move(stages), node.shape);
  }

  // The loop takes the place of its last stage, by when all that the stages read is there.
  void Join(std::map<size_t, Stage> stages, const Shape& images) {
    const size_t last = stages.rbegin()->first;
    BandLoop loop = {.batch = images[0]};
    Cluster joined;
    for (auto& [index, stage] : stages) {
      for (size_t part = index; part <= EndOf(index); ++part) {
        const Cluster& cluster = clusters_[part];
        taken_.insert(part);
        joined.members.insert(joined.members.end(), cluster.members.begin(), cluster.members.end());
        for (const NodeId id : cluster.stored) {
          const bool is_inner =
              index != last || (part < EndOf(index) && HasOnlyReader(id, part + 1));
          (is_inner ? stage.buffered : joined.stored).push_back(id);
        }
      }
      loop.stages.push_back(std::move(stage));
    }
    int64_t height = DivideRoundingUp(kPixelsOfBand, images[3].hint());
    while (height < images[2].hint() && SetHeight(loop, height + 1) <= kBandBytes) ++height;
    SetHeight(loop, height);
    joined.band_loop = std::make_shared<BandLoop>(std::move(loop));
    loops_[last] = std::move(joined);
  }

  const Layout& layout_;
  const Graph& graph_;
  std::vector<Cluster>& clusters_;
  const Target& target_;
  // By owner, the clusters that make and read each buffer.
  std::map<NodeId, size_t> makers_;
  std::map<NodeId, std::set<size_t>> readers_;
  std::set<size_t> taken_;
  std::map<size_t, Cluster> loops_;
};

}  // namespace

void FormBandLoops(const Layout& layout, std::vector<Cluster>& clusters, const Target& target) {
  BandFormer(layout, clusters, target).Run();
}

}  // namespace sotd::compiler

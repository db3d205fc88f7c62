#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/compiler/cpu/emit/module.h"
#include "translator/compiler/region.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

struct PipelineOptions {
  bool even_if_small = false;        // Compile regions that would gain nothing, too.
  bool expects_derivatives = false;  // Of the gradients of all regions. See Segment.
  std::vector<int64_t> fixed_sizes;  // If any, the plan is for just these values of the symbols.
  // Otherwise only each finished program is verified.
  bool verifies_each_pass = false;
  std::string* dump = nullptr;  // If set, the result of each pass is appended to it.
  std::map<size_t, std::string>* refusals = nullptr;  // If set, it gets those of all segments.
};

struct PartitionedGraph {
  sir::Graph graph;
  std::vector<Segment> segments;
};

// Takes one graph through all the passes, and gathers its kernels.
class Pipeline {
 public:
  // All must outlive it.
  Pipeline(const Target& target, SizeExpressions& expressions, const PipelineOptions& options)
      : target_(target), expressions_(expressions), options_(options) {}

  // These two fail only if a pass is at fault.
  absl::StatusOr<PartitionedGraph> Partition(const sir::Graph& captured) const;
  absl::StatusOr<CompiledRegion> CompileRegion(const sir::Graph& graph, const Segment& segment,
                                               const PreparedSlots& slots);
  const Module& module() const { return module_; }  // With the kernels of all regions.

 private:
  absl::StatusOr<Graph> Differentiate(Region& region) const;
  absl::Status CompileConstants(Region& region, SplitGraph& split);
  absl::StatusOr<CompiledProgram> CompileProgram(std::string_view name, Graph graph,
                                                 const Signature& signature, bool has_grad);
  absl::StatusOr<v1::Program> Schedule(std::string_view name, Layout layout, bool of_points);

  // `parts` are all that there is of the program by now. The last is what the pass made.
  template <typename... Parts>
  absl::Status After(std::string_view pass, const Parts&... parts) const;
  template <typename Result>
  void Show(std::string_view title, const Result& result) const;

  const Target& target_;
  SizeExpressions& expressions_;
  const PipelineOptions& options_;
  Module module_;
};

}  // namespace sotd::compiler

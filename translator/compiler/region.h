#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/cpu/emit/module.h"
#include "translator/compiler/partition/partition.h"

namespace sotd::compiler {

// The slots that steps before a region fill for it.
struct PreparedSlots {
  std::map<size_t, uint32_t> draws;         // By op.
  std::map<sir::ValueId, uint32_t> copies;  // Contiguous ones, of values whose strides are unknown.
};

struct CompiledRegion {
  v1::Region region;
  std::vector<v1::Backward> backwards;  // For each joint that is no view.
};

// Takes regions through the passes, and gathers their kernels.
class RegionCompiler {
 public:
  // All must outlive the compiler. `dump` may be null.
  RegionCompiler(const sir::Graph& graph, const v1::Target& target, Formulas& formulas,
                 std::string* dump)
      : graph_(graph), target_(target), formulas_(formulas), dump_(dump) {}

  absl::StatusOr<CompiledRegion> Compile(const Segment& segment, const PreparedSlots& slots);

  const Module& module() const { return module_; }

 private:
  const sir::Graph& graph_;
  const v1::Target& target_;
  Formulas& formulas_;
  std::string* dump_;
  Module module_;
};

}  // namespace sotd::compiler

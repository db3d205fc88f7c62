#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "translator/compiler/ir/builder.h"
#include "translator/compiler/partition/partition.h"

namespace sotd::compiler {

using VersionId = size_t;

// A tensor of a region, from the op that makes or overwrites it to the next that does.
struct Version {
  sir::ValueId value = 0;
  sir::TensorMeta meta;
  std::optional<size_t> op;         // Nothing for an input of the region.
  std::optional<VersionId> viewed;  // What it is a view of.
  bool is_output = false;
  bool is_boundary = false;
  // It lies in the memory of an input or output that something may write before backward runs.
  bool is_exposed = false;
  Term term;  // Once its op is lowered.

  bool is_argument() const { return !op || is_output; }
};

// The tensors of a region in single-assignment form. Each comes after those that it is made of.
class Versions {
 public:
  using ByValue = std::map<sir::ValueId, VersionId>;

  Versions(const sir::Graph& graph, const Segment& segment);

  size_t size() const { return versions_.size(); }
  Version& operator[](VersionId id) { return versions_[id]; }
  const Version& operator[](VersionId id) const { return versions_[id]; }
  // Of an op of the region. Empty tensors have no version.
  const ByValue& OperandsOf(size_t op) const { return operands_.at(op); }
  const ByValue& ResultsOf(size_t op) const { return results_.at(op); }
  // The input or output in whose memory an exposed version lies.
  VersionId BaseOf(VersionId id) const;

 private:
  std::vector<Version> versions_;
  std::map<size_t, ByValue> operands_;
  std::map<size_t, ByValue> results_;
};

}  // namespace sotd::compiler

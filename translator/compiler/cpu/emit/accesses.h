#pragma once

// The loads and stores of a loop nest. Each moves the `count` lanes of the current turn.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

class Accesses {
 public:
  // All four must outlive it. The loops may be chosen later, up to the first access.
  Accesses(const EmitContext& context, const Cluster& nest, const std::vector<Loop>& loops,
           KernelText& text)
      : context_(context), nest_(nest), loops_(loops), text_(text) {}

  // Makes that loop the one that goes by vectors, in place of the last. See lanes.h.
  void TakeRowsByLanes(size_t loop) { across_rows_ = loop; }
  bool takes_rows_by_lanes() const { return across_rows_.has_value(); }

  // These two give an expression.
  std::string Load(NodeId id);
  std::string LookUp(const Node& gather);
  void Store(NodeId id, const std::string& value);

 private:
  // The address of the node's current element.
  const std::string& Place(NodeId id);
  std::string PlaceOfKept(NodeId id);
  Size LaneStride(const Shape& strides) const;
  std::string LoadFrom(const std::string& place, const Size& stride);
  bool IsKept(NodeId id) const;

  const EmitContext& context_;
  const Cluster& nest_;
  const std::vector<Loop>& loops_;
  KernelText& text_;
  std::optional<size_t> across_rows_;
  std::map<NodeId, std::string> places_;
};

}  // namespace sotd::compiler

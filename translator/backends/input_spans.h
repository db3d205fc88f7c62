#pragma once

// A segment that writes takes its inputs to lie apart, which only the worker can see. This gathers
// the inputs that it must compare before each call.

#include <set>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/size_expressions.h"
#include "translator/compiler/partition/partition.h"
#include "translator/sir/aliases.h"

namespace sotd::compiler {

class InputSpans {
 public:
  // `graph` must outlive it.
  explicit InputSpans(const sir::Graph& graph) : graph_(graph), aliases_(graph) {}

  void Add(const Segment& segment);
  void WriteTo(v1::Plan& plan, SizeExpressions& expressions) const;

 private:
  void AddInputsBehind(sir::ValueId value, std::set<sir::ValueId>& inputs) const;

  const sir::Graph& graph_;
  sir::Aliases aliases_;
  std::set<sir::ValueId> used_;
  std::set<sir::ValueId> written_;
};

}  // namespace sotd::compiler

#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "translator/simulator/facts/knowledge.h"

namespace sotd::v1 {
class Guards;
}

namespace sotd::simulator {

// A hash of the reads that lead to a value. It names that place in all variants of an entry.
using Path = size_t;

Path StartPath(Read read, Handle key);
Path ExtendPath(Path path, Path operand);
Handle KeyHandle(Knowledge& knowledge, Read read, const Constant& key);

// What an entry's earlier variants knew of its numbers. The sizes of a tensor are numbers too.
class History {
 public:
  explicit History(Knowledge& knowledge) : knowledge_(&knowledge) {}

  void Add(const v1::Guards& guards);

  // Whether a variant had another number there, or a symbol.
  bool HasVaried(Path path, const Constant& number) const;
  // Whether both places held numbers, and always equal ones.
  bool MovedTogether(Path a, Path b) const;

 private:
  void Note(Path path, const Constant& value, int depth);

  Knowledge* knowledge_;
  absl::flat_hash_map<Path, std::vector<Constant>> numbers_;
  absl::flat_hash_set<Path> symbols_;
};

}  // namespace sotd::simulator

#pragma once

#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "translator/simulator/facts/knowledge.h"

namespace sotd::v1 {
class Guards;
}

namespace sotd::simulator {

// Hashes of the reads that lead to a value.
struct Path {
  size_t place = 0;   // Names that place in all variants of an entry.
  size_t family = 0;  // Is the same for the like places in all items of a list or tuple.
  bool is_in_meta = false;
};

Path StartPath(Knowledge& knowledge, Read read, Handle key);
Path ExtendPath(Path path, Path operand);
Path PathOfItem(Knowledge& knowledge, Path container, int index);
Handle KeyHandle(Knowledge& knowledge, Read read, const Constant& key);

// What an entry's earlier variants knew of its numbers. The sizes of a tensor are numbers too.
class History {
 public:
  explicit History(Knowledge& knowledge) : knowledge_(&knowledge) {}

  void Add(const v1::Guards& guards);

  // Whether a variant had another number there, or a symbol there or in much of its family.
  bool HasVaried(Path path, const Constant& number) const;
  // Whether both places held numbers, and always equal ones.
  bool MovedTogether(Path a, Path b) const;

 private:
  // Each in the order of the variants.
  struct Past {
    std::vector<Constant> numbers;
    std::vector<size_t> symbols;  // By the first of the places that were guarded to be equal.
  };

  void Note(Path path, const Constant& value, int depth);
  void NoteSymbols(const std::vector<Path>& paths, const std::map<uint32_t, uint32_t>& leaders);

  Knowledge* knowledge_;
  absl::flat_hash_map<size_t, Past> places_;
  // Among many numbers, some stay or are equal by chance, and each would cost a translation.
  absl::flat_hash_set<size_t> varying_families_;
  absl::flat_hash_set<size_t> ragged_families_;  // Those of them whose numbers differed.
};

}  // namespace sotd::simulator

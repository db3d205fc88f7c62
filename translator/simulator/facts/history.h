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

// Where a value is found, as hashes of the reads that lead to it. Equal in all variants of an
// entry.
struct Path {
  size_t exact = 0;    // As in `cache[3].shape[1]`.
  size_t pattern = 0;  // With any list or tuple index, as in `cache[*].shape[1]`.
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

  // Whether a variant had another number at that path, or a symbol there or at many paths of its
  // pattern.
  bool HasVaried(Path path, const Constant& number) const;
  // Whether both paths held numbers, and equal ones in every variant.
  bool MovedTogether(Path a, Path b) const;

 private:
  // Each in the order of the variants.
  struct Past {
    std::vector<Constant> numbers;
    std::vector<size_t> symbols;  // Each as the first of the paths that were guarded to be equal.
  };

  void Note(Path path, const Constant& value, int depth);
  void NoteSymbols(const std::vector<Path>& paths, const std::map<uint32_t, uint32_t>& leaders);

  Knowledge* knowledge_;
  absl::flat_hash_map<size_t, Past> pasts_;
  // In a long list, some numbers stay the same or equal each other by chance, and learning better
  // would cost a translation for each. So once many paths of a pattern vary, all of them do.
  absl::flat_hash_set<size_t> varying_patterns_;
  absl::flat_hash_set<size_t> ragged_patterns_;  // Those whose paths had unequal numbers.
};

}  // namespace sotd::simulator

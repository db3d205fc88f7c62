#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "translator/sir/size.h"

namespace sotd::sir {

// The values that a size can take, both ends included.
struct Range {
  static constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

  int64_t least = -kEndless;
  int64_t most = kEndless;
};

// Answers questions about sizes by their hints, and keeps each answer that could change, unless
// earlier answers and declared bounds settle it.
class Assumptions {
 public:
  enum class Relation : uint8_t { kEqual, kLess };
  struct Item {
    Size left;
    Relation relation;
    Size right;
    bool holds;

    std::string ToString() const;
  };

  // Declares a bound that the caller guards itself, so it adds no item. The hint must obey it.
  void AtLeast(const Size& size, int64_t least);

  bool Equal(const Size& a, const Size& b) { return Decide(a, Relation::kEqual, b); }
  bool Less(const Size& a, const Size& b) { return Decide(a, Relation::kLess, b); }
  bool Equal(const Shape& a, const Shape& b);
  bool Decide(const Size& left, Relation relation, const Size& right);
  // Assumes that the size keeps its value.
  int64_t Fix(const Size& size);

  // These assume nothing.
  Range RangeOf(const Size& size) const;
  // Unset if the answer could change.
  std::optional<bool> Settled(const Size& left, Relation relation, const Size& right) const;
  // Without the symbols that are assumed equal to something else.
  Size Simplify(const Size& size) const;

  // It only grows. Each item is in the terms that the ones before it left.
  const std::vector<Item>& items() const { return items_; }

 private:
  // What is known of one polynomial without a constant term or a common divisor.
  struct Fact {
    Range range;
    std::set<int64_t> holes;
  };

  Range RangeOfFactor(const Size& factor) const;
  Range RangeOfSimple(const Size& size) const;
  void Confine(const Size& size, Range range);
  void Exclude(const Size& size, int64_t value);
  void Solve(const Size& zero);
  void Define(ValueId symbol, const Size& solution);

  std::vector<Item> items_;
  std::map<Size, Fact, Size::Order> facts_;
  std::map<ValueId, Size> solved_;
};

}  // namespace sotd::sir

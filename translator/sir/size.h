#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace sotd::sir {

// A length, stride or offset: a constant, or an expression over symbols.
//
// Sizes cannot be compared directly, because the outcome for a symbol holds only for today's value.
// Compare them through Assumptions, which remembers what has to be guarded.
class Size {
 public:
  enum class Kind : uint8_t { kConstant, kSymbol, kAdd, kSubtract, kMultiply, kFloorDivide };

  Size(int64_t constant = 0) : hint_(constant) {}  // NOLINT(google-explicit-constructor)
  static Size Symbol(int number, int64_t hint);
  // Folds constants. Arithmetic saturates, and a division by zero gives zero.
  static Size Combine(Kind kind, const Size& left, const Size& right);

  // The value in the call that is being translated. Of a constant, its value.
  int64_t hint() const { return hint_; }
  bool is_constant() const { return node_ == nullptr; }
  Kind kind() const;
  int symbol() const;        // Of a kSymbol.
  const Size& left() const;  // Of an arithmetic kind.
  const Size& right() const;
  std::string ToString() const;

  friend Size operator+(const Size& a, const Size& b) { return Combine(Kind::kAdd, a, b); }
  friend Size operator-(const Size& a, const Size& b) { return Combine(Kind::kSubtract, a, b); }
  friend Size operator*(const Size& a, const Size& b) { return Combine(Kind::kMultiply, a, b); }
  friend Size operator/(const Size& a, const Size& b) { return Combine(Kind::kFloorDivide, a, b); }

 private:
  struct Node;

  int64_t hint_;
  std::shared_ptr<const Node> node_;
};

using Shape = std::vector<Size>;

std::vector<int64_t> Hints(const Shape& shape);
Size ElementCount(const Shape& shape);

// Answers questions about sizes by their hints, and keeps each answer that could change.
class Assumptions {
 public:
  enum class Relation : uint8_t { kEqual, kLess };
  struct Item {
    Size left;
    Relation relation;
    Size right;
    bool holds;
  };

  bool Equal(const Size& a, const Size& b) { return Decide(a, Relation::kEqual, b); }
  bool Less(const Size& a, const Size& b) { return Decide(a, Relation::kLess, b); }
  bool Equal(const Shape& a, const Shape& b);
  // Assumes that the size keeps its value.
  int64_t Fix(const Size& size);

  void Append(const Assumptions& more) {
    items_.insert(items_.end(), more.items_.begin(), more.items_.end());
  }
  const std::vector<Item>& items() const { return items_; }

 private:
  bool Decide(const Size& left, Relation relation, const Size& right);

  std::vector<Item> items_;
};

}  // namespace sotd::sir

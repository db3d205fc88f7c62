#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sotd::v1 {
class Size;
}

namespace sotd::sir {

// One Python object: a tensor, a scalar that is an input of the graph, or a learned size.
using ValueId = uint32_t;

// A length, stride, offset or other int: a polynomial over symbols and floor divisions, in a
// canonical form. A symbol is an int input of the graph, or a size that it learns as it runs.
//
// `==` tells whether two sizes are the same expression. Any other question has an answer that may
// hold only for today's values, so it goes through Assumptions.
class Size {
 public:
  enum class Kind : uint8_t { kConstant, kSymbol, kAdd, kSubtract, kMultiply, kFloorDivide };
  struct Term {
    int64_t coefficient;
    std::vector<Size> factors;  // Symbols and floor divisions, sorted. None in the constant term.
  };
  // An arbitrary total order of expressions, for sorted containers.
  struct Order {
    bool operator()(const Size& a, const Size& b) const { return std::is_lt(Compare(a, b)); }
  };
  using Substitution = absl::FunctionRef<Size(const Size& symbol)>;

  Size(int64_t constant = 0) : hint_(constant) {}  // NOLINT(google-explicit-constructor)
  static Size Symbol(ValueId input, int64_t hint);
  // Constants saturate, and a division by zero gives zero. A divisor is taken not to be zero, so
  // `a * b / b` is `a`.
  static Size Combine(Kind kind, const Size& left, const Size& right);
  static Size Sum(std::vector<Term> terms);

  // The stored form has no hints, so those of the symbols are zero.
  static Size FromProto(const v1::Size& proto);
  void ToProto(v1::Size* proto) const;

  // The value in the call that is being translated. Of a constant, its value.
  int64_t hint() const { return hint_; }
  bool is_constant() const { return node_ == nullptr; }
  // False if the expression outgrew the limits in size.cc, and only its hint and symbols are left.
  // Such a size cannot be walked or stored. The builder neither takes nor gives one.
  bool is_exact() const;

  // As a tree.
  Kind kind() const;
  ValueId symbol() const;  // Of a kSymbol.
  Size left() const;       // Of an arithmetic kind.
  Size right() const;
  // As a polynomial, from the highest degree down. Zero has no terms.
  std::vector<Term> terms() const;

  void ForEachSymbol(absl::FunctionRef<void(const Size& symbol)> visit) const;
  Size Substitute(Substitution replacement) const;
  std::string ToString() const;

  friend bool operator==(const Size& a, const Size& b) { return std::is_eq(Compare(a, b)); }
  friend Size operator+(const Size& a, const Size& b) { return Combine(Kind::kAdd, a, b); }
  friend Size operator-(const Size& a, const Size& b) { return Combine(Kind::kSubtract, a, b); }
  friend Size operator*(const Size& a, const Size& b) { return Combine(Kind::kMultiply, a, b); }
  friend Size operator/(const Size& a, const Size& b) { return Combine(Kind::kFloorDivide, a, b); }
  friend Size operator%(const Size& a, const Size& b) { return a - a / b * b; }

 private:
  struct Node;
  struct Algebra;

  static std::strong_ordering Compare(const Size& a, const Size& b);

  int64_t hint_;
  std::shared_ptr<const Node> node_;
};

using Shape = std::vector<Size>;

std::vector<int64_t> Hints(const Shape& shape);
bool AreConstants(const Shape& shape);
Size Total(const Shape& sizes);  // Quicker than adding many one by one.
Size ElementCount(const Shape& shape);
std::string ToString(const Shape& shape);  // "[s0, 3]"

}  // namespace sotd::sir

#include "translator/sir/size.h"

#include <limits>

#include "absl/strings/str_cat.h"

namespace sotd::sir {

struct Size::Node {
  Kind kind;
  int symbol;
  Size left, right;
};

namespace {

int64_t Evaluate(Size::Kind kind, int64_t a, int64_t b) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  int64_t result = 0;
  switch (kind) {
    case Size::Kind::kAdd:
      return __builtin_add_overflow(a, b, &result) ? (a < 0 ? -kMost : kMost) : result;
    case Size::Kind::kSubtract:
      return __builtin_sub_overflow(a, b, &result) ? (a < 0 ? -kMost : kMost) : result;
    case Size::Kind::kMultiply:
      return __builtin_mul_overflow(a, b, &result) ? ((a < 0) != (b < 0) ? -kMost : kMost) : result;
    default:
      if (b == 0) return 0;
      if (b == -1) return Evaluate(Size::Kind::kSubtract, 0, a);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
}

}  // namespace

Size Size::Symbol(int number, int64_t hint) {
  Size size(hint);
  size.node_ = std::make_shared<const Node>(Node{.kind = Kind::kSymbol, .symbol = number});
  return size;
}

Size Size::Combine(Kind kind, const Size& left, const Size& right) {
  Size size(Evaluate(kind, left.hint_, right.hint_));
  if (left.is_constant() && right.is_constant()) return size;
  const int64_t neutral = kind == Kind::kAdd || kind == Kind::kSubtract ? 0 : 1;
  const bool commutes = kind == Kind::kAdd || kind == Kind::kMultiply;
  if (right.is_constant() && right.hint_ == neutral) return left;
  if (left.is_constant() && left.hint_ == neutral && commutes) return right;
  size.node_ = std::make_shared<const Node>(Node{.kind = kind, .left = left, .right = right});
  return size;
}

Size::Kind Size::kind() const { return is_constant() ? Kind::kConstant : node_->kind; }
int Size::symbol() const { return node_->symbol; }
const Size& Size::left() const { return node_->left; }
const Size& Size::right() const { return node_->right; }

std::string Size::ToString() const {
  if (is_constant()) return absl::StrCat(hint_);
  if (kind() == Kind::kSymbol) return absl::StrCat("s", symbol());
  constexpr const char* kSigns[] = {" + ", " - ", " * ", " // "};
  const char* sign = kSigns[static_cast<int>(kind()) - static_cast<int>(Kind::kAdd)];
  return absl::StrCat("(", left().ToString(), sign, right().ToString(), ")");
}

std::vector<int64_t> Hints(const Shape& shape) {
  std::vector<int64_t> hints;
  hints.reserve(shape.size());
  for (const Size& size : shape) hints.push_back(size.hint());
  return hints;
}

Size ElementCount(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count = count * size;
  return count;
}

bool Assumptions::Equal(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (!Equal(a[axis], b[axis])) return false;
  }
  return true;
}

int64_t Assumptions::Fix(const Size& size) {
  Equal(size, size.hint());
  return size.hint();
}

bool Assumptions::Decide(const Size& left, Relation relation, const Size& right) {
  const bool holds =
      relation == Relation::kEqual ? left.hint() == right.hint() : left.hint() < right.hint();
  const bool is_certain =
      (left.is_constant() && right.is_constant()) || left.ToString() == right.ToString();
  if (!is_certain) items_.push_back({left, relation, right, holds});
  return holds;
}

}  // namespace sotd::sir

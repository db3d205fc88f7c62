#include "translator/sir/assumptions.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sotd::sir {
namespace {

constexpr int64_t kEndless = Range::kEndless;

// Constant sizes saturate, which makes kEndless an infinity for products.
int64_t Saturated(const Size& constant) { return std::max(constant.hint(), -kEndless); }

Range operator+(Range a, Range b) {
  const bool has_floor = a.least > -kEndless && b.least > -kEndless;
  const bool has_ceiling = a.most < kEndless && b.most < kEndless;
  return {has_floor ? Saturated(Size(a.least) + b.least) : -kEndless,
          has_ceiling ? Saturated(Size(a.most) + b.most) : kEndless};
}

Range operator*(Range a, Range b) {
  const auto [least, most] =
      std::minmax({Saturated(Size(a.least) * b.least), Saturated(Size(a.least) * b.most),
                   Saturated(Size(a.most) * b.least), Saturated(Size(a.most) * b.most)});
  return {least, most};
}

Range operator&(Range a, Range b) { return {std::max(a.least, b.least), std::min(a.most, b.most)}; }

Range Exactly(int64_t value) { return {value, value}; }

// For a positive divisor. An endless bound stays so.
int64_t RoundedDown(int64_t bound, int64_t divisor) {
  return std::abs(bound) == kEndless ? bound : (Size(bound) / divisor).hint();
}

// A size as `scale * core + offset`, so that `2 * s - 4` and `3 - s` have one core.
struct Affine {
  explicit Affine(const Size& size) {
    std::vector<Size::Term> terms = size.terms();
    if (terms.back().factors.empty()) {
      offset = terms.back().coefficient;
      terms.pop_back();
    }
    for (const Size::Term& term : terms) scale = std::gcd(scale, term.coefficient);
    if (terms[0].coefficient < 0) scale = -scale;
    for (Size::Term& term : terms) term.coefficient /= scale;
    core = Size::Sum(std::move(terms));
  }

  // The values of the core for which the size lies in a range.
  Range CoreWithin(Range range) const {
    range = (range + Exactly(-offset)) * Exactly(scale < 0 ? -1 : 1);
    return {-RoundedDown(-range.least, std::abs(scale)), RoundedDown(range.most, std::abs(scale))};
  }

  Size core;
  int64_t scale = 0;
  int64_t offset = 0;
};

}  // namespace

std::string Assumptions::Item::ToString() const {
  const char* sign = relation == Relation::kEqual ? (holds ? " == " : " != ")
                     : holds                      ? " < "
                                                  : " >= ";
  return absl::StrCat(left.ToString(), sign, right.ToString());
}

void Assumptions::AtLeast(const Size& size, int64_t least) {
  Confine(Simplify(size), {.least = std::max(least, -kEndless)});
}

bool Assumptions::Equal(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  // One difference is enough, and one that is settled costs nothing.
  std::optional<size_t> differing;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis].hint() == b[axis].hint()) continue;
    if (Settled(a[axis], Relation::kEqual, b[axis]).has_value()) return false;
    differing = axis;
  }
  if (differing) return Equal(a[*differing], b[*differing]);
  for (size_t axis = 0; axis < a.size(); ++axis) Equal(a[axis], b[axis]);
  return true;
}

int64_t Assumptions::Fix(const Size& size) {
  Equal(size, size.hint());
  return size.hint();
}

bool Assumptions::Decide(const Size& left, Relation relation, const Size& right) {
  if (const std::optional<bool> settled = Settled(left, relation, right)) return *settled;
  const bool holds =
      relation == Relation::kEqual ? left.hint() == right.hint() : left.hint() < right.hint();
  const Item item{Simplify(left), relation, Simplify(right), holds};
  const Size difference = item.left - item.right;
  if (!difference.is_exact()) {
    difference.ForEachSymbol([&](const Size& symbol) {
      items_.push_back({symbol, Relation::kEqual, symbol.hint(), true});
      Define(symbol.symbol(), symbol.hint());
    });
    return holds;
  }
  items_.push_back(item);
  if (relation == Relation::kLess) {
    Confine(difference, holds ? Range{.most = -1} : Range{.least = 0});
  } else if (holds) {
    Confine(difference, Exactly(0));
    Solve(difference);
  } else {
    Exclude(difference, 0);
  }
  return holds;
}

std::optional<bool> Assumptions::Settled(const Size& left, Relation relation,
                                         const Size& right) const {
  const Size difference = Simplify(left - right);
  const Range range = RangeOfSimple(difference);
  if (relation == Relation::kLess) {
    return range.most < 0 || range.least >= 0 ? std::optional(range.most < 0) : std::nullopt;
  }
  if (range.least > 0 || range.most < 0) return false;
  if (range.least == range.most) return true;
  if (!difference.is_exact()) return std::nullopt;
  const Affine affine(difference);
  const Range zero = affine.CoreWithin(Exactly(0));
  const auto fact = facts_.find(affine.core);
  const bool is_hole = fact != facts_.end() && fact->second.holes.contains(zero.least);
  return zero.least > zero.most || is_hole ? std::optional(false) : std::nullopt;
}

Size Assumptions::Simplify(const Size& size) const {
  bool is_simple = true;
  size.ForEachSymbol([&](const Size& symbol) { is_simple &= !solved_.contains(symbol.symbol()); });
  if (is_simple) return size;
  return size.Substitute([&](const Size& symbol) {
    const auto found = solved_.find(symbol.symbol());
    return found == solved_.end() ? symbol : found->second;
  });
}

Range Assumptions::RangeOf(const Size& size) const { return RangeOfSimple(Simplify(size)); }

Range Assumptions::RangeOfFactor(const Size& factor) const {
  const auto fact = facts_.find(factor);
  const Range known = fact == facts_.end() ? Range() : fact->second.range;
  if (factor.kind() == Size::Kind::kSymbol) return known;
  const Range dividend = RangeOfSimple(factor.left());
  const Range divisor = RangeOfSimple(factor.right());
  if (divisor.least < 1) return known;
  return known &
         Range{RoundedDown(dividend.least, dividend.least < 0 ? divisor.least : divisor.most),
               RoundedDown(dividend.most, dividend.most < 0 ? divisor.most : divisor.least)};
}

Range Assumptions::RangeOfSimple(const Size& size) const {
  if (size.is_constant()) return Exactly(Saturated(size));
  if (!size.is_exact()) return {};
  // Counting each factor from its least value shows, say, that `b * t - b` is not negative.
  std::map<Size, Range, Size::Order> ranges;
  Shape products;
  for (const Size::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const Size& factor : term.factors) {
      const Range range = RangeOfFactor(factor);
      const int64_t start = range.least > -kEndless ? range.least : 0;
      ranges[factor] = range + Exactly(-start);
      product = product * (factor + start);
    }
    products.push_back(product);
  }
  const Size shifted = Total(products);
  Range total = shifted.is_exact() ? Exactly(0) : Range();
  for (const Size::Term& term : shifted.terms()) {
    Range product = Exactly(term.coefficient);
    for (const Size& factor : term.factors) product = product * ranges[factor];
    total = total + product;
  }
  // With `a` as `c * (a // c)` and a remainder, `2 * (h // 2) - h` is seen to be -1 or 0.
  for (const Size::Term& term : size.terms()) {
    if (term.factors.size() != 1 || size.kind() == Size::Kind::kFloorDivide) continue;
    const Size& quotient = term.factors[0];
    if (quotient.kind() != Size::Kind::kFloorDivide || !quotient.right().is_constant()) continue;
    const int64_t divisor = quotient.right().hint();
    const Size scaled = size * divisor + (quotient.left() - quotient * divisor) * term.coefficient;
    const Range range = RangeOfSimple(scaled) + Range{0, divisor - 1} * Exactly(-term.coefficient);
    total = total & Range{-RoundedDown(-range.least, divisor), RoundedDown(range.most, divisor)};
    break;
  }
  const Affine affine(size);
  const auto fact = facts_.find(affine.core);
  if (fact == facts_.end()) return total;
  return total & (fact->second.range * Exactly(affine.scale) + Exactly(affine.offset));
}

void Assumptions::Confine(const Size& size, Range range) {
  if (size.kind() == Size::Kind::kConstant) return;
  const Affine affine(size);
  Fact& fact = facts_[affine.core];
  fact.range = fact.range & affine.CoreWithin(range);
  while (fact.holes.erase(fact.range.least) > 0) ++fact.range.least;
  while (fact.holes.erase(fact.range.most) > 0) --fact.range.most;
}

void Assumptions::Exclude(const Size& size, int64_t value) {
  if (size.kind() == Size::Kind::kConstant) return;
  const Affine affine(size);
  const Range hole = affine.CoreWithin(Exactly(value));
  if (hole.least == hole.most) facts_[affine.core].holes.insert(hole.least);
  Confine(affine.core, RangeOfSimple(affine.core));
}

// Replaces the latest symbol that the equation gives in terms of the others.
void Assumptions::Solve(const Size& zero) {
  const Affine affine(zero);
  const Size equation = affine.core + affine.offset / affine.scale;
  const std::vector<Size::Term> terms = equation.terms();
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    if (std::abs(term->coefficient) != 1 || term->factors.size() != 1) continue;
    const Size& symbol = term->factors[0];
    const Size solution = symbol - equation * term->coefficient;
    bool is_free = symbol.kind() == Size::Kind::kSymbol && solution.is_exact();
    solution.ForEachSymbol([&](const Size& other) { is_free &= other != symbol; });
    if (is_free) return Define(symbol.symbol(), solution);
  }
}

void Assumptions::Define(ValueId symbol, const Size& solution) {
  solved_.insert_or_assign(symbol, solution);
  for (auto& [_, size] : solved_) size = Simplify(size);
  for (const auto& [core, fact] : std::exchange(facts_, {})) {
    const Size size = Simplify(core);
    Confine(size, fact.range);
    for (const int64_t hole : fact.holes) Exclude(size, hole);
  }
}

}  // namespace sotd::sir

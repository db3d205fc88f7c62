#include "translator/sir/size.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>
#include <optional>
#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sotd/v1/size.pb.h"

namespace sotd::sir {
namespace {

using Terms = std::vector<Size::Term>;

// Past these, a size is no longer exact.
constexpr size_t kMostTerms = 4096;            // A concatenation has one for each piece.
constexpr size_t kMostTermsOfMultiplier = 16;  // The shorter side of a product.
constexpr size_t kHighestDegree = 10;
constexpr int kDeepestDivision = 8;
constexpr size_t kMostFactors = 4 * kMostTerms;  // Those within divisions included.
constexpr int64_t kLargestCoefficient = int64_t{1} << 60;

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
    case Size::Kind::kFloorDivide:
      if (b == 0) return 0;
      if (b == -1) return Evaluate(Size::Kind::kSubtract, 0, a);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case Size::Kind::kConstant:
    case Size::Kind::kSymbol:
      break;  // They have no operands.
  }
  return 0;
}

int64_t Times(int64_t a, int64_t b) { return Evaluate(Size::Kind::kMultiply, a, b); }

bool IsModerate(int64_t number) {
  return number > -kLargestCoefficient && number < kLargestCoefficient;
}

bool Divides(const Size::Term& divisor, const Size::Term& term) {
  return term.coefficient % divisor.coefficient == 0 &&
         std::ranges::includes(term.factors, divisor.factors, Size::Order());
}

Size::Term Without(const Size::Term& divisor, const Size::Term& term) {
  Size::Term rest{term.coefficient / divisor.coefficient};
  std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(rest.factors),
                              Size::Order());
  return rest;
}

// The largest term that divides all of these.
Size::Term CommonPart(const Terms& terms) {
  Size::Term common{0, terms[0].factors};
  for (const Size::Term& term : terms) {
    Size::Term next{std::gcd(common.coefficient, term.coefficient)};
    std::ranges::set_intersection(common.factors, term.factors, std::back_inserter(next.factors),
                                  Size::Order());
    common = std::move(next);
  }
  return common;
}

Size Without(const Size::Term& divisor, const Size& size) {
  Terms terms = size.terms();
  for (Size::Term& term : terms) term = Without(divisor, term);
  return Size::Sum(std::move(terms));
}

// Long division, if it leaves no remainder.
std::optional<Size> ExactQuotient(Size rest, const Size& divisor) {
  const Size::Term lead = divisor.terms()[0];
  Size quotient = 0;
  while (rest != 0) {
    if (!rest.is_exact() || !quotient.is_exact()) return std::nullopt;
    const Size::Term first = rest.terms()[0];
    if (!Divides(lead, first)) return std::nullopt;
    const Size part = Size::Sum({Without(lead, first)});
    quotient = quotient + part;
    rest = rest - part * divisor;
  }
  return quotient;
}

}  // namespace

struct Size::Node {
  enum class Type : uint8_t { kSymbol, kQuotient, kSum, kInexact };

  Type type;
  ValueId symbol = 0;
  Shape parts;  // The dividend and the divisor. Of an inexact size, its symbols.
  Terms terms;  // Of a sum, which is not just one factor.
  int depth = 0;
  size_t weight = 1;
};

// The operations that make canonical nodes.
struct Size::Algebra {
  static Size Make(int64_t hint, Node node) {
    Size size(hint);
    size.node_ = std::make_shared<const Node>(std::move(node));
    return size;
  }

  static Size Inexact(int64_t hint, const Shape& operands) {
    std::set<Size, Order> symbols;
    for (const Size& operand : operands) {
      operand.ForEachSymbol([&](const Size& symbol) { symbols.insert(symbol); });
    }
    if (symbols.empty()) return hint;
    return Make(hint, {.type = Node::Type::kInexact, .parts = {symbols.begin(), symbols.end()}});
  }

  static std::strong_ordering CompareAll(const Shape& a, const Shape& b) {
    if (a.size() != b.size()) return b.size() <=> a.size();
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), Compare);
  }

  static Size Product(const Size& left, const Size& right) {
    const Terms a = left.terms();
    const Terms b = right.terms();
    if (std::min(a.size(), b.size()) > kMostTermsOfMultiplier) {
      return Inexact(Times(left.hint_, right.hint_), {left, right});
    }
    Terms terms;
    for (const Term& x : a) {
      for (const Term& y : b) {
        Term& term = terms.emplace_back(Term{Times(x.coefficient, y.coefficient)});
        std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), Order());
      }
    }
    return Sum(std::move(terms));
  }

  static Size Opaque(const Size& dividend, const Size& divisor) {
    Node node{.type = Node::Type::kQuotient, .parts = {dividend, divisor}};
    for (const Size& part : node.parts) {
      if (part.is_constant()) continue;
      node.depth = std::max(node.depth, part.node_->depth + 1);
      node.weight += part.node_->weight;
    }
    const int64_t hint = Evaluate(Kind::kFloorDivide, dividend.hint_, divisor.hint_);
    const bool fits = node.depth <= kDeepestDivision && dividend.is_exact() && divisor.is_exact();
    return fits ? Make(hint, std::move(node)) : Inexact(hint, node.parts);
  }

  // Takes the whole multiples of a divisor above 1 out of the division.
  static Size DivideByConstant(const Size& dividend, int64_t divisor) {
    Terms whole;
    Terms rest;
    int64_t common = divisor;
    for (const Term& term : dividend.terms()) {
      const int64_t times = term.factors.empty()
                                ? Evaluate(Kind::kFloorDivide, term.coefficient, divisor)
                                : term.coefficient / divisor;
      whole.push_back({times, term.factors});
      rest.push_back({term.coefficient - times * divisor, term.factors});
      if (!term.factors.empty()) common = std::gcd(common, term.coefficient);
    }
    for (Term& term : rest) term.coefficient /= common;
    const Size remainder = Sum(std::move(rest));
    if (remainder.is_constant()) return Sum(std::move(whole));
    divisor /= common;
    // (a // m + b) // n is (a + b * m) // (m * n).
    for (const Term& term : remainder.terms()) {
      if (term.coefficient != 1 || term.factors.size() != 1) continue;
      const Size& inner = term.factors[0];
      if (inner.kind() != Kind::kFloorDivide || !inner.right().is_constant()) continue;
      return Sum(std::move(whole)) +
             (inner.left() + (remainder - inner) * inner.right()) / (inner.right() * divisor);
    }
    return Sum(std::move(whole)) + Opaque(remainder, divisor);
  }

  static Size Divide(const Size& dividend, const Size& divisor) {
    if (dividend == 0 || divisor == 0) return 0;
    if (divisor.terms()[0].coefficient < 0) return (0 - dividend) / (0 - divisor);
    if (divisor.is_constant()) return DivideByConstant(dividend, divisor.hint_);
    if (std::optional<Size> exact = ExactQuotient(dividend, divisor)) return *std::move(exact);
    Terms all = dividend.terms();
    std::ranges::copy(divisor.terms(), std::back_inserter(all));
    const Term common = CommonPart(all);
    if (common.coefficient == 1 && common.factors.empty()) return Opaque(dividend, divisor);
    return Without(common, dividend) / Without(common, divisor);
  }
};

Size Size::Symbol(ValueId input, int64_t hint) {
  return Algebra::Make(hint, {.type = Node::Type::kSymbol, .symbol = input});
}

Size Size::Sum(Terms terms) {
  const auto precedes = [](const Term& a, const Term& b) {
    return std::is_lt(Algebra::CompareAll(a.factors, b.factors));
  };
  if (!std::ranges::is_sorted(terms, precedes)) std::ranges::stable_sort(terms, precedes);
  Node node{.type = Node::Type::kSum};
  bool fits = true;
  for (Term& term : terms) {
    fits = fits && IsModerate(term.coefficient);
    if (node.terms.empty() || node.terms.back().factors != term.factors) {
      node.terms.push_back(std::move(term));
      continue;
    }
    int64_t& total = node.terms.back().coefficient;
    total = Evaluate(Kind::kAdd, total, term.coefficient);
    fits = fits && IsModerate(total);
  }
  if (fits) std::erase_if(node.terms, [](const Term& term) { return term.coefficient == 0; });

  int64_t hint = 0;
  Shape factors;
  for (const Term& term : node.terms) {
    int64_t product = term.coefficient;
    for (const Size& factor : term.factors) {
      product = Times(product, factor.hint_);
      node.depth = std::max(node.depth, factor.node_->depth);
      node.weight += factor.node_->weight;
      factors.push_back(factor);
    }
    hint = Evaluate(Kind::kAdd, hint, product);
    fits = fits && term.factors.size() <= kHighestDegree;
  }
  if (factors.empty()) return hint;
  if (!fits || node.terms.size() > kMostTerms || node.weight > kMostFactors) {
    return Algebra::Inexact(hint, factors);
  }
  const bool is_factor =
      node.terms.size() == 1 && factors.size() == 1 && node.terms[0].coefficient == 1;
  return is_factor ? factors[0] : Algebra::Make(hint, std::move(node));
}

Size Size::Combine(Kind kind, const Size& left, const Size& right) {
  const int64_t hint = Evaluate(kind, left.hint_, right.hint_);
  if (left.is_constant() && right.is_constant()) return hint;
  const int64_t neutral = kind == Kind::kAdd || kind == Kind::kSubtract ? 0 : 1;
  if (right == neutral) return left;
  if (left == neutral && (kind == Kind::kAdd || kind == Kind::kMultiply)) return right;
  const auto is_usable = [](const Size& size) {
    return size.is_constant() ? IsModerate(size.hint_) : size.is_exact();
  };
  if (!is_usable(left) || !is_usable(right)) return Algebra::Inexact(hint, {left, right});

  if (kind == Kind::kFloorDivide) return Algebra::Divide(left, right);
  if (kind == Kind::kMultiply) return Algebra::Product(left, right);
  Terms terms = left.terms();
  for (Term& term : right.terms()) {
    if (kind == Kind::kSubtract) term.coefficient = -term.coefficient;
    terms.push_back(std::move(term));
  }
  return Sum(std::move(terms));
}

std::strong_ordering Size::Compare(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return a.hint_ <=> b.hint_;
  if (a.is_constant() || b.is_constant()) return b.is_constant() <=> a.is_constant();
  const Node& x = *a.node_;
  const Node& y = *b.node_;
  if (&x == &y) return std::strong_ordering::equal;
  if (x.type != y.type) return x.type <=> y.type;
  if (x.type == Node::Type::kSymbol) return x.symbol <=> y.symbol;
  if (x.type == Node::Type::kQuotient) return Algebra::CompareAll(x.parts, y.parts);
  if (x.type == Node::Type::kInexact) return std::compare_three_way()(&x, &y);
  return std::lexicographical_compare_three_way(
      x.terms.begin(), x.terms.end(), y.terms.begin(), y.terms.end(),
      [](const Term& s, const Term& t) {
        const std::strong_ordering order = Algebra::CompareAll(s.factors, t.factors);
        return std::is_eq(order) ? s.coefficient <=> t.coefficient : order;
      });
}

Size Size::FromProto(const v1::Size& proto) {
  Shape products;
  for (const v1::Size::Term& term : proto.terms()) {
    Size product = term.coefficient();
    for (const ValueId symbol : term.symbols()) product = product * Symbol(symbol, 0);
    for (const v1::Size::Quotient& quotient : term.quotients()) {
      product = product * (FromProto(quotient.dividend()) / FromProto(quotient.divisor()));
    }
    products.push_back(product);
  }
  return Total(products);
}

void Size::ToProto(v1::Size* proto) const {
  for (const Term& term : terms()) {
    v1::Size::Term* out = proto->add_terms();
    out->set_coefficient(term.coefficient);
    for (const Size& factor : term.factors) {
      if (factor.kind() == Kind::kSymbol) {
        out->add_symbols(factor.symbol());
        continue;
      }
      v1::Size::Quotient* quotient = out->add_quotients();
      factor.left().ToProto(quotient->mutable_dividend());
      factor.right().ToProto(quotient->mutable_divisor());
    }
  }
}

bool Size::is_exact() const { return is_constant() || node_->type != Node::Type::kInexact; }

Size::Kind Size::kind() const {
  if (is_constant() || !is_exact()) return Kind::kConstant;
  if (node_->type == Node::Type::kSymbol) return Kind::kSymbol;
  if (node_->type == Node::Type::kQuotient) return Kind::kFloorDivide;
  if (node_->terms.size() == 1) return Kind::kMultiply;
  return node_->terms.back().coefficient < 0 ? Kind::kSubtract : Kind::kAdd;
}

ValueId Size::symbol() const { return node_->symbol; }

Size Size::left() const {
  if (kind() == Kind::kFloorDivide) return node_->parts[0];
  Terms terms = node_->terms;
  if (terms.size() > 1) {
    terms.pop_back();
  } else {
    terms[0].factors.pop_back();
  }
  return Sum(std::move(terms));
}

Size Size::right() const {
  if (kind() == Kind::kFloorDivide) return node_->parts[1];
  const Term& last = node_->terms.back();
  if (kind() == Kind::kMultiply) return last.factors.back();
  return Sum({{std::abs(last.coefficient), last.factors}});
}

Terms Size::terms() const {
  if (kind() == Kind::kConstant) return hint_ == 0 ? Terms() : Terms{{hint_, {}}};
  return node_->type == Node::Type::kSum ? node_->terms : Terms{{1, {*this}}};
}

void Size::ForEachSymbol(absl::FunctionRef<void(const Size&)> visit) const {
  if (is_constant()) return;
  if (kind() == Kind::kSymbol) visit(*this);
  for (const Size& part : node_->parts) part.ForEachSymbol(visit);
  for (const Term& term : node_->terms) {
    for (const Size& factor : term.factors) factor.ForEachSymbol(visit);
  }
}

Size Size::Substitute(Substitution replacement) const {
  if (is_constant()) return *this;
  if (kind() == Kind::kSymbol) return replacement(*this);
  Shape parts;
  for (const Size& part : node_->parts) parts.push_back(part.Substitute(replacement));
  if (!is_exact()) return Algebra::Inexact(hint_, parts);
  if (!parts.empty()) return parts[0] / parts[1];
  Shape products;
  for (const Term& term : node_->terms) {
    Size product = term.coefficient;
    for (const Size& factor : term.factors) product = product * factor.Substitute(replacement);
    products.push_back(product);
  }
  return Total(products);
}

std::string Size::ToString() const {
  if (kind() == Kind::kConstant) return absl::StrCat(is_exact() ? "" : "~", hint_);
  if (kind() == Kind::kSymbol) return absl::StrCat("s", symbol());
  const auto operand = [](const Size& size, bool is_bare) {
    return is_bare || size.kind() <= Kind::kSymbol ? size.ToString() : "(" + size.ToString() + ")";
  };
  if (kind() > Kind::kSubtract) {
    return absl::StrCat(operand(left(), left().kind() == Kind::kMultiply),
                        kind() == Kind::kMultiply ? " * " : " // ", operand(right(), false));
  }
  std::string text = Sum({node_->terms[0]}).ToString();
  for (const Term& term : std::span(node_->terms).subspan(1)) {
    absl::StrAppend(&text, term.coefficient < 0 ? " - " : " + ",
                    Sum({{std::abs(term.coefficient), term.factors}}).ToString());
  }
  return text;
}

std::vector<int64_t> Hints(const Shape& shape) {
  std::vector<int64_t> hints;
  hints.reserve(shape.size());
  for (const Size& size : shape) hints.push_back(size.hint());
  return hints;
}

bool AreConstants(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_constant); }

Size Total(const Shape& sizes) {
  if (sizes.size() <= 2 || !std::ranges::all_of(sizes, &Size::is_exact)) {
    return std::accumulate(sizes.begin(), sizes.end(), Size(0));
  }
  Terms terms;
  for (const Size& size : sizes) std::ranges::move(size.terms(), std::back_inserter(terms));
  return Size::Sum(std::move(terms));
}

Size ElementCount(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count = count * size;
  return count;
}

std::string ToString(const Shape& shape) {
  const auto format = [](std::string* out, const Size& size) { *out += size.ToString(); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", format), "]");
}

}  // namespace sotd::sir

#include "translator/sir/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "translator/sir/assumptions.h"

namespace sotd::sir {
namespace {

TEST(Size, FoldsConstantsAndDividesLikePython) {
  EXPECT_TRUE((Size(3) * 4 + 1).is_constant());
  EXPECT_EQ((Size(7) / 2).hint(), 3);
  EXPECT_EQ((Size(-7) / 2).hint(), -4);
  EXPECT_EQ((Size(7) / 0).hint(), 0);
}

TEST(Size, Saturates) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  EXPECT_EQ((Size(kMost) * 2).hint(), kMost);
  EXPECT_EQ((Size(kMost) + 1).hint(), kMost);
  EXPECT_EQ((Size(-kMost - 1) / -1).hint(), kMost);
}

TEST(Size, KeepsExpressionsWithTheirHints) {
  const Size size = (Size::Symbol(0, 5) * 1 + 3) / 2;
  EXPECT_EQ(size.ToString(), "(s0 + 1) // 2 + 1");
  EXPECT_EQ(size.hint(), 4);
}

TEST(Size, HasOneFormForEqualPolynomials) {
  const Size b = Size::Symbol(0, 5);
  const Size t = Size::Symbol(1, 7);
  EXPECT_EQ((b + t) * (b - t), b * b - t * t);
  EXPECT_EQ(b * t * 64 / (t * b), 64);
  EXPECT_EQ((4 * b * t + 4 * t) / (b + 1), t * 4);
  EXPECT_EQ(((t + 1) / 2 + 1) / 2, (t + 3) / 4);
  EXPECT_EQ((6 * t + 4) % 3, 1);
}

TEST(Size, GivesUpOnHugeExpressions) {
  Size size = Size::Symbol(0, 1);
  for (int i = 0; i < 8; ++i) size = size * (size + 1);
  EXPECT_FALSE(size.is_exact());
  Assumptions assumptions;
  EXPECT_TRUE(assumptions.Less(0, size));
  EXPECT_EQ(assumptions.items().at(0).ToString(), "s0 == 1");
}

// A random expression, and what plain arithmetic makes of it at some values of its symbols.
std::pair<Size, Size> Draw(std::mt19937& random, const Shape& symbols, const Shape& at, int depth) {
  const size_t choice = random() % (depth == 0 ? 2 : 7);
  const int64_t constant = static_cast<int64_t>(random() % 9) - 2;
  if (choice == 0) return {constant, constant};
  if (choice == 1) return {symbols[(constant + 2) % 3], at[(constant + 2) % 3]};
  const auto [a, plain_a] = Draw(random, symbols, at, depth - 1);
  const auto [b, plain_b] = Draw(random, symbols, at, choice == 6 ? 0 : depth - 1);
  const auto kind = static_cast<Size::Kind>(std::min<size_t>(choice, 5));
  if (kind == Size::Kind::kFloorDivide && (plain_b == 0 || b.hint() == 0)) return {a, plain_a};
  return {Size::Combine(kind, a, b), Size::Combine(kind, plain_a, plain_b)};
}

TEST(Assumptions, AnswersHoldWhereverTheItemsDo) {
  std::mt19937 random(1);
  int compared = 0;
  for (int round = 0; round < 1500; ++round) {
    Assumptions assumptions;
    Shape symbols;
    Shape other;
    for (ValueId id = 0; id < 3; ++id) {
      symbols.push_back(Size::Symbol(id, 1 + static_cast<int64_t>(random() % 4)));
      other.emplace_back(1 + random() % 5);
      assumptions.AtLeast(symbols[id], 1);
    }
    const auto there = [&](const Size& size) {
      return size.Substitute([&](const Size& symbol) { return other[symbol.symbol()]; }).hint();
    };
    const auto holds_there = [&](const Assumptions::Item& item) {
      const bool is_less = item.relation == Assumptions::Relation::kLess;
      const int64_t difference = there(item.left) - there(item.right);
      return (is_less ? difference < 0 : difference == 0) == item.holds;
    };
    for (int question = 0; question < 4; ++question) {
      const auto [a, plain] = Draw(random, symbols, other, 3);
      const Size b = Draw(random, symbols, other, 1).first;
      ASSERT_EQ(there(a), plain.hint()) << a.ToString();
      const auto relation = static_cast<Assumptions::Relation>(random() % 2);
      const Assumptions::Item answer{a, relation, b, assumptions.Decide(a, relation, b)};
      if (!std::ranges::all_of(assumptions.items(), holds_there)) break;
      ASSERT_TRUE(holds_there(answer)) << answer.ToString();
      ++compared;
    }
  }
  EXPECT_GT(compared, 3000);
}

TEST(Assumptions, BoundsAndEarlierAnswersSettleQuestions) {
  const Size cache = Size::Symbol(0, 5);
  const Size mask = Size::Symbol(1, 6);
  Assumptions assumptions;
  assumptions.AtLeast(cache, 1);
  EXPECT_TRUE(assumptions.Equal(mask, cache + 1));
  EXPECT_TRUE(assumptions.Less(cache, 64));
  EXPECT_EQ(assumptions.Simplify(mask - 1), cache);
  EXPECT_FALSE(assumptions.Equal(mask, 1));
  EXPECT_TRUE(assumptions.Less(2 * mask, 129));
  EXPECT_FALSE(assumptions.Less(cache * mask, mask));
  EXPECT_FALSE(assumptions.Less(cache, cache / 2 * 2));
  EXPECT_EQ(assumptions.items().size(), 2);
}

TEST(Assumptions, RecordsOnlyAnswersThatCouldChange) {
  const Size batch = Size::Symbol(0, 5);
  Assumptions assumptions;
  EXPECT_TRUE(assumptions.Less(2, 3));
  EXPECT_TRUE(assumptions.Equal(batch * 2, batch * 2));
  EXPECT_TRUE(assumptions.items().empty());
  EXPECT_FALSE(assumptions.Equal(batch, 1));
  ASSERT_EQ(assumptions.items().size(), 1);
  EXPECT_FALSE(assumptions.items()[0].holds);
}

}  // namespace
}  // namespace sotd::sir

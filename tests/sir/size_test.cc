#include "translator/sir/size.h"

#include <gtest/gtest.h>

#include <limits>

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

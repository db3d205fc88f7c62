#include "translator/compiler/cpu/emit/sections.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

namespace sotd::compiler {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr auto kSections = std::to_array<std::string_view>({
    "// Sums.\ntemplate <typename Lanes>\nstruct Total {\n  Lanes sum;\n};\n",
    "constexpr float kHalf = 0.5f;\n",
    "[[gnu::noinline]] static Vector Mean(Vector x) {\n  return Total<Vector>{x}.sum;\n}\n",
});

TEST(Sections, ComeWithThoseThatTheyUse) {
  EXPECT_THAT(SectionsFor("y = Mean(x);", kSections), ElementsAre(kSections[0], kSections[2]));
  EXPECT_THAT(SectionsFor("x*kHalf", kSections), ElementsAre(kSections[1]));
}

TEST(Sections, AreNotNeededForWordsThatTheyDoNotDeclare) {
  EXPECT_THAT(SectionsFor("Vector sum = Means<Lanes>(Sums);", kSections), IsEmpty());
}

}  // namespace
}  // namespace sotd::compiler

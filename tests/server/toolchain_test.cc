#include "server/work/toolchain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/cache/scratch_folder.h"

namespace sotd::server {
namespace {

using namespace std::chrono_literals;

std::string ErrorOfScript(const std::string& script, std::chrono::milliseconds limit = 1min) {
  const ScratchFolder folder;
  WriteFile(folder / "compiler", "#!/bin/sh\n" + script);
  permissions(folder / "compiler", std::filesystem::perms::owner_all);
  return Toolchain{folder / "compiler", limit}.Compile("", {}, {}).status().ToString();
}

TEST(ToolchainTest, EqualSourcesGiveEqualObjects) {
  const Toolchain toolchain{.time_limit = 1min};
  const auto build = [&] { return toolchain.Compile("int f() { return 1; }", {"-c"}, {}); };
  EXPECT_EQ(build().value(), build().value());
}

TEST(ToolchainTest, LinksOnlyWhatTheSymbolsNeed) {
  const Toolchain toolchain{.time_limit = 1min};
  const auto object = [&](const std::string& source) {
    return std::make_shared<const std::string>(
        toolchain
            .Compile("extern \"C\" {" + source + "}", {"-c", "-fPIC", "-ffunction-sections"}, {})
            .value());
  };
  const cache::Bytes twice = object("int helper() { return 1; } int unwanted() { return 2; }");
  const std::string linked =
      toolchain
          .Link({twice, object("int helper(); int wanted() { return helper(); }"), twice},
                {"wanted"}, {})
          .value();
  EXPECT_THAT(linked, ::testing::HasSubstr("helper"));
  EXPECT_THAT(linked, ::testing::Not(::testing::HasSubstr("unwanted")));
}

TEST(ToolchainTest, ACompilerThatOutgrowsItsMemoryFails) {
  const std::string source =
      "#include <regex>\nbool f(char* x) { return regex_match(x, std::regex(x)); }";
  EXPECT_TRUE(
      (Toolchain{.time_limit = 1min, .memory_mb = 1024}.Compile("int f();", {"-c"}, {}).ok()));
  EXPECT_THAT((Toolchain{.time_limit = 1min, .memory_mb = 100}
                   .Compile(source, {"-c"}, {})
                   .status()
                   .ToString()),
              ::testing::HasSubstr("memory"));
}

TEST(ToolchainTest, AWorkerCannotChooseTheProgram) {
  EXPECT_THAT(Toolchain{}.Find("/tmp/mine").status().ToString(),
              ::testing::HasSubstr("only for x86_64"));
}

TEST(ToolchainTest, SaysWhatWentWrong) {
  using ::testing::HasSubstr;
  EXPECT_THAT(Toolchain{.time_limit = 1min}.Compile("int f() { g(); }", {}, {}).status().ToString(),
              HasSubstr("error:"));
  EXPECT_THAT(ErrorOfScript("echo ouch >&2; kill -KILL $$"), HasSubstr("signal 9: ouch"));
  EXPECT_THAT(ErrorOfScript("true"), HasSubstr("wrote no object"));
  EXPECT_THAT(ErrorOfScript("sleep 600", 50ms), HasSubstr("ended after 0.05 s"));
  EXPECT_TRUE(absl::IsFailedPrecondition(Toolchain{.name = "no-such-compiler"}.Find().status()));
}

}  // namespace
}  // namespace sotd::server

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
  return Toolchain{folder / "compiler", limit}.Build("", {}, {}).status().ToString();
}

TEST(ToolchainTest, EqualSourcesGiveEqualObjects) {
  const Toolchain toolchain{.time_limit = 1min};
  const auto build = [&] { return toolchain.Build("int f() { return 1; }", {"-shared"}, {}); };
  EXPECT_EQ(build().value(), build().value());
}

TEST(ToolchainTest, ACompilerThatOutgrowsItsMemoryFails) {
  const std::string source =
      "#include <regex>\nbool f(char* x) { return regex_match(x, std::regex(x)); }";
  EXPECT_TRUE(
      (Toolchain{.time_limit = 1min, .memory_mb = 1024}.Build("int f();", {"-shared"}, {}).ok()));
  EXPECT_THAT((Toolchain{.time_limit = 1min, .memory_mb = 100}
                   .Build(source, {"-shared"}, {})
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
  EXPECT_THAT(Toolchain{.time_limit = 1min}.Build("int f() { g(); }", {}, {}).status().ToString(),
              HasSubstr("error:"));
  EXPECT_THAT(ErrorOfScript("echo ouch >&2; kill -KILL $$"), HasSubstr("signal 9: ouch"));
  EXPECT_THAT(ErrorOfScript("true"), HasSubstr("wrote no shared object"));
  EXPECT_THAT(ErrorOfScript("sleep 600", 50ms), HasSubstr("ended after 0.05 s"));
  EXPECT_TRUE(absl::IsFailedPrecondition(Toolchain{.name = "no-such-compiler"}.Find().status()));
}

}  // namespace
}  // namespace sotd::server

// tests/remote_daemon has the rest, against a real server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cache/redis.h"
#include "cache/seal.h"

namespace sotd::cache {
namespace {

TEST(SealTest, OpensOnlyWhatItClosedUnderThatName) {
  const Seal seal("one secret");
  for (const std::string value : {"", "the code that workers run"}) {
    const std::string sealed = seal.Close("name", value);
    EXPECT_EQ(seal.Open("name", sealed), value);
    EXPECT_NE(seal.Close("name", value), sealed);  // No nonce is used twice.
    EXPECT_THAT(sealed, ::testing::Not(::testing::HasSubstr("workers")));
    EXPECT_EQ(seal.Open("other", sealed), std::nullopt);
    EXPECT_EQ(Seal("another secret").Open("name", sealed), std::nullopt);
    EXPECT_EQ(seal.Open("name", sealed + "!"), std::nullopt);
    for (size_t at = 0; at < sealed.size(); ++at) {
      std::string altered = sealed;
      altered[at] ^= 1;
      EXPECT_EQ(seal.Open("name", altered), std::nullopt);
      EXPECT_EQ(seal.Open("name", sealed.substr(0, at)), std::nullopt);
    }
  }
}

TEST(RedisTest, ReadsUrls) {
  const Redis::Options full = Redis::ParseUrl("redis://me:p%40ss:w@rd%@[::1]:7000/3").value();
  EXPECT_EQ(full.user, "me");
  EXPECT_EQ(full.password, "p@ss:w@rd%");
  EXPECT_EQ(full.host, "::1");
  EXPECT_EQ(full.Address(), "[::1]:7000");
  EXPECT_EQ(full.database, 3);
  EXPECT_EQ(Redis::ParseUrl("valkey://cache/").value().Address(), "cache:6379");
  EXPECT_EQ(Redis::ParseUrl("redis://:%41@[::1]").value().password, "A");
  for (const char* url : {"cache:6379", "redis://", "redis://a:b", "redis://a:70000", "redis://a/b",
                          "redis://a:1:2", "redis://a,b", "redis://a?ssl=true"}) {
    EXPECT_FALSE(Redis::ParseUrl(url).ok()) << url;
  }
}

}  // namespace
}  // namespace sotd::cache

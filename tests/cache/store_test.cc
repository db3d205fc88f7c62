#include "cache/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "tests/cache/scratch_folder.h"

namespace sotd::cache {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::IsNull;
using ::testing::Pointee;

Key KeyNumber(int number) { return {"code", "key" + std::to_string(number)}; }

std::string ValueNumber(int number, size_t size = 5000) {
  std::string value(size, std::to_string(number).back());
  return value;
}

class StoreTest : public ::testing::Test {
 protected:
  StoreTest() { spdlog::set_level(spdlog::level::err); }

  void Fill(int count) {
    Store store(options_);
    for (int i = 0; i < count; ++i) store.Put(KeyNumber(i), ValueNumber(i));
  }

  const ScratchFolder folder_;
  const std::filesystem::path file_ = folder_ / "cache.db";
  Store::Options options_{.file = file_};
};

TEST_F(StoreTest, AnOwnerThatFloodsTheDiskPushesOutOnlyItsOwnEntries) {
  const std::unique_ptr<DiskStore> disk = DiskStore::Open(file_, 200'000).value();
  const Key quiet = {ShelfOf("blue", "code"), "key"};
  const Bytes value = std::make_shared<const std::string>(ValueNumber(0));
  const auto put = [&](const Key& key) {
    return disk->Put(std::array{DiskStore::Entry{key, value}}).ok();
  };
  ASSERT_TRUE(put(quiet));
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(put({ShelfOf("red", "code"), std::to_string(i)}));
  EXPECT_TRUE(disk->Find(quiet).value().has_value());
  EXPECT_FALSE(disk->Find({ShelfOf("red", "code"), "0"}).value().has_value());
}

TEST_F(StoreTest, NoCheckpointBeginsWhileAnotherConnectionWrites) {
  const std::unique_ptr<Database> writer = Database::Open(file_).value();
  const std::unique_ptr<Database> other = Database::Open(file_, /*was_locked=*/true).value();
  EXPECT_TRUE(absl::IsUnavailable(writer->Transact([&] { return other->EmptyLog(); })));
  EXPECT_TRUE(other->EmptyLog().ok());
}

TEST_F(StoreTest, EntriesForLaterAreFoundAtOnceAndWrittenWithTheNext) {
  options_.memory_bytes = 1000;  // Too little to hold one.
  Store store(options_);
  const std::unique_ptr<DiskStore> disk = DiskStore::Open(file_, options_.disk_bytes).value();
  store.Put(KeyNumber(0), ValueNumber(0), Write::kLater);
  EXPECT_THAT(store.Find(KeyNumber(0)), Pointee(ValueNumber(0)));
  EXPECT_FALSE(disk->Find(KeyNumber(0)).value().has_value());
  store.Put(KeyNumber(1), ValueNumber(1));
  EXPECT_TRUE(disk->Find(KeyNumber(0)).value().has_value());

  for (int i = 2; i < 100; ++i) store.Put(KeyNumber(i), ValueNumber(i), Write::kLater);
  EXPECT_TRUE(disk->Find(KeyNumber(2)).value().has_value());
  ASSERT_TRUE(store.Clear().ok());
  EXPECT_THAT(store.Find(KeyNumber(99)), IsNull());
}

TEST_F(StoreTest, EntriesOutliveTheStore) {
  {
    Store store(options_);
    store.Put({"a", "key"}, "first");
    store.Put({"a", "key"}, "second");
    store.Put({"b", "key"}, "");
  }
  Store store(options_);
  EXPECT_THAT(store.Find({"a", "key"}), Pointee(std::string("second")));
  EXPECT_THAT(store.Find({"b", "key"}), Pointee(std::string()));
  EXPECT_THAT(store.Find({"c", "key"}), IsNull());
  EXPECT_EQ(store.Measure()["a"].entries, 1);
  EXPECT_EQ(store.Measure()["a"].bytes, 6);
}

TEST_F(StoreTest, OpensTheFirstFormat) {
  std::filesystem::copy(FIXTURES "/format-1.db", file_);
  Store store(options_);
  for (int i = 0; i < 3; ++i) EXPECT_THAT(store.Find(KeyNumber(i)), Pointee(ValueNumber(i)));
  EXPECT_EQ(store.Verify()->sound, 3);
  EXPECT_EQ(store.health().problem, "");
}

TEST_F(StoreTest, EvictsWhatWasUsedLongestAgo) {
  options_.disk_bytes = 200'000;
  {
    Store store(options_);
    for (int i = 0; i < 100; ++i) {
      store.Put(KeyNumber(i), ValueNumber(i));
      store.Find(KeyNumber(0));  // A hit in memory counts as a use on disk.
    }
    EXPECT_EQ(store.Measure()["code"].evictions + store.Measure()["code"].entries, 100);
  }
  EXPECT_LE(file_size(file_), options_.disk_bytes);
  Store store(options_);
  EXPECT_THAT(store.Find(KeyNumber(0)), Pointee(ValueNumber(0)));
  EXPECT_THAT(store.Find(KeyNumber(1)), IsNull());
  EXPECT_THAT(store.Find(KeyNumber(99)), Pointee(ValueNumber(99)));
}

TEST_F(StoreTest, ClearsOneOwner) {
  Store store(options_);
  for (const char* owner : {"", "a", "ab"}) store.Put({ShelfOf(owner, "code"), "key"}, "value");
  ASSERT_TRUE(store.Clear("a").ok());
  EXPECT_THAT(store.Find({"a/code", "key"}), IsNull());
  EXPECT_EQ(store.Measure().size(), 2);
  ASSERT_TRUE(store.Clear("").ok());
  EXPECT_THAT(store.Find({"code", "key"}), IsNull());
  EXPECT_EQ(store.Verify()->sound, 1);
}

TEST_F(StoreTest, AValueLargerThanTheCapEvictsNothing) {
  options_.disk_bytes = 200'000;
  Fill(3);
  Store store(options_);
  store.Put(KeyNumber(7), ValueNumber(7, 300'000));
  EXPECT_EQ(store.Measure()["code"].entries, 3);
}

TEST_F(StoreTest, WithoutAFileItKeepsToItsMemory) {
  Store store({.file = absl::UnavailableError("no disk"), .memory_bytes = 400'000});
  for (int i = 0; i < 200; ++i) store.Put(KeyNumber(i), ValueNumber(i));
  EXPECT_THAT(store.Find(KeyNumber(0)), IsNull());
  EXPECT_THAT(store.Find(KeyNumber(199)), Pointee(ValueNumber(199)));
  EXPECT_EQ(store.health().problem, "no disk");
}

TEST_F(StoreTest, AnAlteredValueIsAMiss) {
  Fill(3);
  std::string bytes = ReadFile(file_);
  bytes[bytes.find(std::string(100, '1'))] ^= 4;
  WriteFile(file_, bytes);
  Store store(options_);
  EXPECT_THAT(store.Find(KeyNumber(1)), IsNull());
  EXPECT_THAT(store.Find(KeyNumber(2)), Pointee(ValueNumber(2)));
  EXPECT_EQ(store.health().damaged, 1);
  EXPECT_EQ(store.Verify()->damaged, 0);
}

TEST_F(StoreTest, NoFlippedBitGivesAWrongValue) {
  Fill(4);
  const std::string original = ReadFile(file_);
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const ScratchFolder folder;
    std::string bytes = original;
    for (int flip = 0; flip < 8; ++flip) {
      // The two ends of a page hold its structure.
      const size_t edge = random() % (bytes.size() / 4096) * 4096;
      char& byte = bytes[(edge + bytes.size() + random() % 256 - 192) % bytes.size()];
      byte = static_cast<char>(byte ^ 1 << random() % 8);
    }
    WriteFile(folder / "cache.db", bytes);
    Store store({.file = folder / "cache.db"});
    for (int i = 0; i < 4; ++i) {
      EXPECT_THAT(store.Find(KeyNumber(i)), AnyOf(IsNull(), Pointee(ValueNumber(i))));
    }
    store.Verify().IgnoreError();
    EXPECT_EQ(store.Verify().value().damaged, 0);
  }
}

TEST_F(StoreTest, ATruncatedFileIsSetAside) {
  Fill(50);
  resize_file(file_, file_size(file_) / 3);
  {
    Store store(options_);
    EXPECT_THAT(store.Find(KeyNumber(49)), IsNull());
    store.Put(KeyNumber(49), "again");
  }
  EXPECT_TRUE(exists(folder_ / "cache.db.damaged"));
  EXPECT_THAT(Store(options_).Find(KeyNumber(49)), Pointee(std::string("again")));
}

TEST_F(StoreTest, ANewerFileIsLeftUntouched) {
  Fill(1);
  ASSERT_TRUE(Database::Open(file_).value()->Run("PRAGMA user_version = 2").ok());
  const std::string before = ReadFile(file_);
  {
    Store store(options_);
    EXPECT_THAT(store.health().problem, HasSubstr("format 2"));
    EXPECT_THAT(store.Find(KeyNumber(0)), IsNull());
    store.Put(KeyNumber(1), "kept");
    EXPECT_THAT(store.Find(KeyNumber(1)), Pointee(std::string("kept")));
  }
  EXPECT_EQ(ReadFile(file_), before);
  EXPECT_FALSE(exists(folder_ / "cache.db-wal"));
}

TEST_F(StoreTest, AFailedWriteIsServedFromMemoryAndLaterOnesSucceed) {
  Store store(options_);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{.rlim_cur = 100'000, .rlim_max = limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  store.Put(KeyNumber(0), ValueNumber(0, 200'000));
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT(store.health().problem, HasSubstr("cannot write"));
  EXPECT_THAT(store.Find(KeyNumber(0)), Pointee(ValueNumber(0, 200'000)));

  store.Put(KeyNumber(1), ValueNumber(1));
  EXPECT_EQ(store.health().problem, "");
  EXPECT_EQ(store.Verify()->sound, 1);
}

TEST_F(StoreTest, TwoStoresShareAFile) {
  Store first(options_);
  Store second(options_);
  first.Put(KeyNumber(0), ValueNumber(0));
  second.Put(KeyNumber(1), ValueNumber(1));
  EXPECT_THAT(second.Find(KeyNumber(0)), Pointee(ValueNumber(0)));
  EXPECT_EQ(first.Measure()["code"].entries, 2);
}

TEST_F(StoreTest, ManyThreadsSeeOnlyWholeValues) {
  options_.memory_bytes = 100'000;
  options_.disk_bytes = 200'000;
  Store store(options_);
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int step = 0; step < 200; ++step) {
        const int number = static_cast<int>(random() % 60);
        if (step % 3 == 0) store.Put(KeyNumber(number), ValueNumber(number));
        EXPECT_THAT(store.Find(KeyNumber(number)), AnyOf(IsNull(), Pointee(ValueNumber(number))));
        if (step == 20 * seed) {
          EXPECT_EQ(store.Verify()->damaged, 0);
          EXPECT_TRUE(store.Clear().ok());
        }
      }
    });
  }
}

}  // namespace
}  // namespace sotd::cache

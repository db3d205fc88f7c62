// The conversation and the caches, with a translator small enough to be stalled at will.
// tests/local_daemon has the real one, in real processes.

#include "server/work/translations.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <latch>
#include <thread>

#include "base/status_macros.h"
#include "server/limits.h"
#include "server/work/compilations.h"
#include "tests/cache/scratch_folder.h"
#include "translator/bytecode/dialect.h"
#include "translator/ops/op_set.h"
#include "translator/sir/builder.h"

namespace sotd::server {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class NoInference final : public sir::Inference {
  absl::StatusOr<std::string> Infer(const std::string&) override {
    return absl::UnimplementedError("no worker");
  }
};

// Asks for a size, and makes a variant that doubles a tensor of that size.
absl::StatusOr<Translation> TranslateSize(const v1::Environment&, const v1::Entry&,
                                          const std::vector<v1::Variant>&, Worker& worker, Memo&) {
  ASSIGN_OR_RETURN(const v1::Answers answers, worker.Ask({}));
  NoInference inference;
  sir::Builder builder(ops::PaddleOps(), /*grad_enabled=*/true, inference);
  const sir::Shape shape = {int64_t{answers.results(0)}};
  const auto x = sir::Argument::Value(
      builder.AddTensorInput({.shape = shape, .strides = sir::ContiguousStrides(shape)}));
  ASSIGN_OR_RETURN(const sir::Argument sum, builder.Call("ops.add", {x, x}));
  Translation translation{.graph = builder.Finish({sum.value})->graph};
  translation.variant.set_graph_digest(sir::DigestOf(*translation.graph));
  translation.variant.add_code_inputs(answers.results(0));
  return translation;
}

v1::Client SomeClient() {
  v1::Client client;
  client.set_protocol(v1::PROTOCOL_CURRENT);
  client.set_backend(v1::BACKEND_NATIVE);
  client.mutable_environment()->set_python_magic(bytecode::AllDialects()[0].magic);
  client.mutable_target()->set_machine("x86_64");
  return client;
}

// A worker whose call has a tensor of `size`.
struct SizedCall final : TranslatePeer {
  explicit SizedCall(uint32_t its_size = 1) : size(its_size) {
    *next.mutable_start()->mutable_client() = SomeClient();
    next.mutable_start()->mutable_entry()->mutable_call()->set_code_digest("f");
  }

  v1::Client& client() { return *next.mutable_start()->mutable_client(); }

  absl::StatusOr<v1::TranslateRequest> Receive() override {
    if (next.has_answers()) RETURN_IF_ERROR(on_answer(*next.mutable_answers()));
    if (served.has_value()) return absl::CancelledError("hung up");
    return next;
  }

  absl::Status Send(const v1::TranslateReply& reply) override {
    next.mutable_rejection();
    if (reply.has_questions()) next.mutable_answers()->add_results(size);
    if (reply.has_translated()) served = reply.translated();
    for (const v1::Bundle& bundle : reply.offer().bundles()) {
      v1::Variant variant;
      variant.ParseFromString(bundle.variant());
      ++offered;
      if (variant.code_inputs(0) == size) served = bundle;
    }
    return absl::OkStatus();
  }

  absl::Status CheckPresent() override { return presence; }

  const uint32_t size;
  absl::Status presence;
  v1::TranslateRequest next;
  std::function<absl::Status(v1::Answers&)> on_answer = [](auto&) { return absl::OkStatus(); };
  std::optional<v1::Bundle> served;
  int offered = 0;
};

struct PlanRequest final : CompilePeer {
  absl::StatusOr<v1::CompileRequest> Receive() override { return request; }
  absl::Status Send(const v1::CompileReply& reply) override {
    plan = reply.native_plan();
    return absl::OkStatus();
  }
  absl::Status CheckPresent() override { return absl::OkStatus(); }

  v1::CompileRequest request;
  std::string plan;
};

class TranslationsTest : public ::testing::Test {
 protected:
  TranslationsTest() { spdlog::set_level(spdlog::level::err); }

  bool Hits(SizedCall call) {
    const uint64_t before = tenant_.counters().translations;
    EXPECT_EQ(translations_.Serve(tenant_, call), absl::OkStatus());
    return tenant_.counters().translations == before;
  }

  std::vector<v1::CacheEntry> Exported() {
    std::vector<v1::CacheEntry> entries;
    const auto keep = [&](const v1::CacheEntry& entry) {
      entries.push_back(entry);
      return absl::OkStatus();
    };
    EXPECT_EQ(tenant_.Export(/*with_values=*/true, keep), absl::OkStatus());
    return entries;
  }

  const ScratchFolder folder_;
  Tenants tenants_{{.file = folder_ / "cache.db"}, "one"};
  Tenant& tenant_ = *tenants_.Named("a").value();
  Translations translations_{tenants_, TranslateSize, 1h};
};

TEST_F(TranslationsTest, WorkersThatMissTogetherCauseOneTranslationAndCompilationEach) {
  Compilations compilations({.time_limit = 1min}, {.threads = 2, .capacity = 8});
  std::vector<std::jthread> workers(16);
  for (size_t i = 0; i < workers.size(); ++i) {
    workers[i] = std::jthread([&, i] {
      SizedCall call(100 + i % 2);
      call.on_answer = [](v1::Answers&) {
        std::this_thread::sleep_for(20ms);
        return absl::OkStatus();
      };
      ASSERT_EQ(translations_.Serve(tenant_, call), absl::OkStatus());
      v1::Variant variant;
      variant.ParseFromString(call.served.value().variant());
      PlanRequest compile;
      *compile.request.mutable_client() = SomeClient();
      compile.request.set_graph_digest(variant.graph_digest());
      EXPECT_EQ(compilations.Serve(tenant_, compile), absl::OkStatus());
      EXPECT_NE(compile.plan, "");
    });
  }
  workers.clear();
  EXPECT_EQ(tenant_.counters().translations, 2);
  EXPECT_EQ(tenant_.counters().frame.hits, 14);
  EXPECT_EQ(tenant_.counters().compilations, 2);
  EXPECT_EQ(tenant_.counters().shared_compilations, 14);

  SizedCall warm(100);
  SizedCall other_cpu(100);
  other_cpu.client().mutable_target()->set_vectors(v1::Target::AVX2);
  ASSERT_TRUE(translations_.Serve(tenant_, warm).ok() &&
              translations_.Serve(tenant_, other_cpu).ok());
  EXPECT_NE(warm.served.value().native_plan(), "");
  EXPECT_EQ(other_cpu.served.value().native_plan(), "");
  EXPECT_TRUE(other_cpu.served.value().compilable());
}

TEST_F(TranslationsTest, AWaiterTakesOverFromAStalledLeader) {
  Translations impatient(tenants_, TranslateSize, 10ms);
  std::latch asked(1);
  std::latch overtaken(1);
  SizedCall leader;
  leader.on_answer = [&](v1::Answers&) {
    asked.count_down();
    overtaken.wait();
    return absl::OkStatus();
  };
  std::jthread leading([&] { EXPECT_TRUE(impatient.Serve(tenant_, leader).ok()); });
  asked.wait();
  SizedCall waiter;
  EXPECT_TRUE(impatient.Serve(tenant_, waiter).ok());
  overtaken.count_down();
  leading.join();

  SizedCall later(2);
  EXPECT_TRUE(impatient.Serve(tenant_, later).ok());
  EXPECT_EQ(later.offered, 1);  // The two equal translations are one variant.
}

TEST_F(TranslationsTest, ALeaderThatLeavesFreesItsKey) {
  SizedCall leader;
  leader.on_answer = [](v1::Answers&) { return absl::CancelledError("killed"); };
  EXPECT_TRUE(absl::IsCancelled(translations_.Serve(tenant_, leader)));
  EXPECT_FALSE(Hits(SizedCall()));
}

TEST_F(TranslationsTest, ASimulationLearnsThatItsWorkerHasLeft) {
  SizedCall call;
  const auto endless = [&](auto&, auto&, auto&, Worker& worker,
                           auto&) -> absl::StatusOr<Translation> {
    EXPECT_EQ(worker.CheckPresent(), absl::OkStatus());
    call.presence = absl::CancelledError("killed");
    EXPECT_EQ(worker.CheckPresent(), call.presence);
    return Translation();
  };
  EXPECT_TRUE(absl::IsCancelled(Translations(tenants_, endless, 1h).Serve(tenant_, call)));
  EXPECT_FALSE(Hits(SizedCall()));
}

TEST_F(TranslationsTest, AHeldVariantIsNotOffered) {
  SizedCall first(1);
  ASSERT_TRUE(translations_.Serve(tenant_, first).ok());
  SizedCall second(2);
  second.next.mutable_start()->add_held(first.served.value().digest());
  ASSERT_TRUE(translations_.Serve(tenant_, second).ok());
  EXPECT_EQ(second.offered, 0);
}

TEST_F(TranslationsTest, AnEntryKeepsItsNewestVariants) {
  for (int size = 1; size <= kMaxVariants + 1; ++size) EXPECT_FALSE(Hits(SizedCall(size)));
  EXPECT_TRUE(Hits(SizedCall(2)));
  EXPECT_FALSE(Hits(SizedCall(1)));
}

TEST_F(TranslationsTest, EnvironmentsAndBuildsShareNothing) {
  EXPECT_FALSE(Hits(SizedCall()));
  EXPECT_TRUE(Hits(SizedCall()));
  SizedCall paddle;
  paddle.client().mutable_environment()->set_paddle_version("another");
  EXPECT_FALSE(Hits(paddle));
  SizedCall python;
  python.client().mutable_environment()->set_python_magic(bytecode::AllDialects()[1].magic);
  EXPECT_FALSE(Hits(python));

  for (const char* build : {"one", "two"}) {
    Tenants restarted({.file = folder_ / "cache.db"}, build);
    Tenant& tenant = *restarted.Named("a").value();
    SizedCall call;
    ASSERT_TRUE(Translations(restarted, TranslateSize, 1h).Serve(tenant, call).ok());
    EXPECT_EQ(tenant.counters().translations == 0, build == tenants_.build());
  }
}

TEST_F(TranslationsTest, AVariantWhoseGraphWasEvictedIsAMiss) {
  EXPECT_FALSE(Hits(SizedCall()));
  const std::vector<v1::CacheEntry> entries = Exported();
  ASSERT_TRUE(tenants_.Clear(nullptr).ok());
  for (const v1::CacheEntry& entry : entries) {
    if (entry.shelf() != "graph") tenant_.Import(entry);
  }
  EXPECT_FALSE(Hits(SizedCall()));
  EXPECT_TRUE(Hits(SizedCall()));
  EXPECT_FALSE(Hits(SizedCall(2)));

  v1::StatsReply stats;
  tenant_.counters().Describe(stats);
  for (const char* cause : {"absent", "evicted", "guards"}) {
    EXPECT_EQ(stats.caches().at("frame").miss_causes().at(cause), 1) << cause;
  }
}

TEST_F(TranslationsTest, AnImportReachesItsOwnTenantAlone) {
  EXPECT_FALSE(Hits(SizedCall()));
  const std::vector<v1::CacheEntry> entries = Exported();
  ASSERT_TRUE(tenants_.Clear(&tenant_).ok());
  Tenant& other = *tenants_.Named(Tenant::kDefault).value();
  for (v1::CacheEntry entry : entries) {
    EXPECT_TRUE(other.Import(entry));
    entry.set_shelf("a/" + entry.shelf());
    entry.set_checksum(cache::Checksum({entry.shelf(), entry.key()}, entry.value()));
    EXPECT_FALSE(other.Import(entry));
  }
  EXPECT_FALSE(Hits(SizedCall()));
  SizedCall call;
  ASSERT_TRUE(translations_.Serve(other, call).ok());
  EXPECT_EQ(other.counters().frame.hits, 1);
}

TEST_F(TranslationsTest, RefusalsNameTheLimit) {
  const auto refusal = [&](const std::function<void(v1::Answers&)>& inflate) {
    SizedCall call;
    call.on_answer = [&](v1::Answers& answers) {
      inflate(answers);
      return absl::OkStatus();
    };
    return translations_.Serve(tenant_, call).ToString();
  };
  EXPECT_THAT(refusal([](v1::Answers& answers) { answers.add_code()->resize(kMaxCodeBytes + 1); }),
              HasSubstr("bytes in one code object, and the limit is"));
  EXPECT_THAT(
      refusal([](v1::Answers& answers) { answers.mutable_results()->Resize(kMaxFacts + 1, 1); }),
      HasSubstr("facts, and the limit is"));
}

}  // namespace
}  // namespace sotd::server

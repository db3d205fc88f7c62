#include "server/storage/catalog.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/storage/shelves.h"
#include "sotd/v1/sir.pb.h"
#include "translator/backends/estimates.h"
#include "translator/backends/replay_plan.h"
#include "translator/bytecode/dialect.h"
#include "translator/ops/op_set.h"

namespace sotd::server {
namespace {

// Most calls take the first variant of an offer, so a few are enough for one round trip.
constexpr int kOfferedVariants = 4;
constexpr size_t kOfferedBytes = 4 << 20;

const char* NameOf(Memo::Shelf shelf) {
  switch (shelf) {
    case Memo::Shelf::kCode:
      return shelves::kCode;
    case Memo::Shelf::kResume:
      return shelves::kResumeCode;
    case Memo::Shelf::kInference:
      return shelves::kInferences;
  }
  return "";
}

absl::StatusOr<sir::Graph> ParseGraph(const std::string& bytes) {
  v1::Graph proto;
  if (!proto.ParseFromString(bytes)) return absl::DataLossError("a damaged graph");
  return sir::Graph::FromProto(proto, ops::PaddleOps());
}

}  // namespace

absl::StatusOr<Catalog> Catalog::For(const v1::Client& client, Tenant& tenant) {
  if (client.protocol() == v1::PROTOCOL_UNKNOWN) {
    return absl::InvalidArgumentError("the request names no protocol");
  }
  if (client.protocol() != v1::PROTOCOL_CURRENT) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the worker speaks protocol %d, and the daemon (sotd %s) protocol %d: "
                        "install the same release of sotd on both",
                        client.protocol(), SOTD_VERSION, v1::PROTOCOL_CURRENT));
  }
  if (!v1::Backend_IsValid(client.backend()) ||
      !v1::Target::Vectors_IsValid(client.target().vectors())) {
    return absl::InvalidArgumentError("the request names an unknown back end or target");
  }
  RETURN_IF_ERROR(bytecode::FindDialect(client.environment().python_magic()).status());
  return Catalog(client, tenant);
}

Catalog::Catalog(const v1::Client& client, Tenant& tenant)
    : client_(client),
      tenant_(&tenant),
      scope_(DigestOf(DigestOf(tenant.build()) + DigestOf(client.build()) +
                      CanonicalBytes(client.environment()))) {}

std::optional<std::string> Catalog::Find(Shelf shelf, const std::string& key) {
  const cache::Bytes bytes = tenant_->Find(KeyOf(NameOf(shelf), key));
  if (shelf == Shelf::kResume) {
    Counters::Cache& resume = tenant_->counters().resume;
    if (bytes == nullptr) resume.misses.Add(Counters::kAbsent);
    resume.hits += bytes == nullptr ? 0 : 1;
  }
  return bytes == nullptr ? std::nullopt : std::optional(*bytes);
}

void Catalog::Put(Shelf shelf, const std::string& key, std::string bytes) {
  tenant_->Put(KeyOf(NameOf(shelf), key), std::move(bytes));
}

Digest Catalog::FrameId(const v1::Entry& entry) const {
  return KeyOf(shelves::kFrames, CanonicalBytes(entry)).id;
}

Catalog::Choice Catalog::Choose(const Digest& frame, const std::set<Digest>& seen) {
  const v1::VariantList list = tenant_->FindList(frame);
  Choice choice{.miss_cause = list.items().empty() ? Counters::kAbsent : Counters::kGuards};
  v1::TranslateReply::Offer& offer = choice.offer;
  for (auto item = list.items().rbegin(); item != list.items().rend(); ++item) {
    if (offer.bundles_size() == kOfferedVariants || offer.ByteSizeLong() > kOfferedBytes) break;
    if (seen.contains(item->digest())) continue;
    choice.miss_cause = Counters::kEvicted;
    const cache::Bytes variant = tenant_->Find(KeyOf(shelves::kVariants, item->digest()));
    if (variant == nullptr) continue;
    v1::Bundle bundle;
    if (const Digest& digest = item->graph_digest(); !digest.empty()) {
      const cache::Bytes plan = tenant_->Find(KeyOf(shelves::kReplayPlans, digest));
      const cache::Bytes graph = tenant_->Find(KeyOf(shelves::kGraphs, digest));
      if (plan == nullptr || graph == nullptr) continue;
      bundle.set_replay_plan(*plan);
      bundle.set_patience_seconds(item->patience_seconds());
      AddNativePlan(digest, *graph, bundle);
    }
    bundle.set_digest(item->digest());
    bundle.set_variant(*variant);
    *offer.add_bundles() = std::move(bundle);
    choice.items.push_back(*item);
  }
  return choice;
}

std::vector<v1::Variant> Catalog::Variants(const Digest& frame) {
  const v1::VariantList list = tenant_->FindList(frame);
  std::vector<v1::Variant> variants;
  for (const v1::VariantList::Item& item : list.items()) {
    const cache::Bytes bytes = tenant_->Find(KeyOf(shelves::kVariants, item.digest()));
    if (v1::Variant variant; bytes != nullptr && variant.ParseFromString(*bytes)) {
      variants.push_back(std::move(variant));
    }
  }
  return variants;
}

v1::Bundle Catalog::Add(const Digest& frame, const Translation& translation) {
  const Digest& digest = translation.variant.graph_digest();
  v1::Bundle bundle;
  bundle.set_variant(CanonicalBytes(translation.variant));
  bundle.set_digest(DigestOf(bundle.variant()));
  bool was_known = false;
  if (translation.graph.has_value()) {
    cache::Bytes plan = tenant_->Find(KeyOf(shelves::kReplayPlans, digest));
    cache::Bytes graph = tenant_->Find(KeyOf(shelves::kGraphs, digest));
    was_known = plan != nullptr && graph != nullptr;
    if (was_known) {
      tenant_->Share(KeyOf(shelves::kGraphs, digest), *graph);
      tenant_->Share(KeyOf(shelves::kReplayPlans, digest), *plan);
    } else {
      graph = PutGraph(digest, *translation.graph);
      plan = tenant_->Put(KeyOf(shelves::kReplayPlans, digest),
                          CanonicalBytes(compiler::BuildReplayPlan(*translation.graph)));
    }
    bundle.set_replay_plan(*plan);
    bundle.set_patience_seconds(static_cast<float>(compiler::PatienceFor(*translation.graph)));
    AddNativePlan(digest, *graph, bundle);
  }
  tenant_->Put(KeyOf(shelves::kVariants, bundle.digest()), bundle.variant());

  // The list comes last, so that it never names what a crash kept from being written.
  v1::VariantList added;
  v1::VariantList::Item& item = *added.add_items();
  item.set_digest(bundle.digest());
  item.set_graph_digest(digest);
  item.set_patience_seconds(bundle.patience_seconds());
  item.set_break_reason(translation.variant.interruption().code());
  item.set_break_detail(translation.variant.interruption().detail());
  tenant_->ExtendList(frame, added);
  CountServed(item, was_known, bundle.compilable());
  return bundle;
}

Catalog Catalog::ForDerivatives() const {
  Catalog catalog = *this;
  catalog.expects_derivatives_ = true;
  return catalog;
}

Catalog Catalog::ForSizes(std::vector<int64_t> sizes) const {
  Catalog catalog = *this;
  catalog.fixed_sizes_ = std::move(sizes);
  return catalog;
}

Digest Catalog::NativePlanId(const Digest& graph) const {
  const std::string kind = v1::Backend_Name(client_.backend()) + (expects_derivatives_ ? "'" : "") +
                           absl::StrJoin(fixed_sizes_, " ");
  return KeyOf(shelves::kNativePlans,
               DigestOf(graph) + DigestOf(kind) + CanonicalBytes(client_.target()))
      .id;
}

cache::Bytes Catalog::FindNativePlan(const Digest& graph) {
  return tenant_->Find({shelves::kNativePlans, NativePlanId(graph)});
}

cache::Bytes Catalog::PutNativePlan(const Digest& graph, std::string plan,
                                    std::chrono::microseconds cost) {
  // Apart from the plan, so that equal requests still give equal bytes.
  tenant_->Put({shelves::kCompileTimes, NativePlanId(graph)}, std::to_string(cost.count()));
  return tenant_->Put({shelves::kNativePlans, NativePlanId(graph)}, std::move(plan));
}

absl::StatusOr<cache::Bytes> Catalog::FindGraphBytes(const Digest& graph) {
  if (cache::Bytes bytes = tenant_->Find(KeyOf(shelves::kGraphs, graph))) return bytes;
  return absl::NotFoundError(absl::StrCat("tenant ", tenant_->name(), " has no such graph"));
}

absl::StatusOr<sir::Graph> Catalog::FindGraph(const Digest& graph) {
  ASSIGN_OR_RETURN(const cache::Bytes bytes, FindGraphBytes(graph));
  return ParseGraph(*bytes);
}

absl::Status Catalog::RestoreGraph(const Digest& graph, const std::string& bytes) {
  const absl::StatusOr<sir::Graph> rebuilt = ParseGraph(bytes);
  if (!rebuilt.ok()) return absl::InvalidArgumentError(rebuilt.status().message());
  if (sir::DigestOf(*rebuilt) != graph) {
    return absl::InvalidArgumentError("the graph does not have its digest");
  }
  PutGraph(graph, *rebuilt);
  return absl::OkStatus();
}

void Catalog::CountServed(const v1::VariantList::Item& item, bool was_known, bool is_compilable) {
  Counters& counters = tenant_->counters();
  if (const std::string reason = Printable(item.break_reason(), 40); !reason.empty()) {
    counters.break_reasons.Add(reason);
    const std::string detail = Printable(item.break_detail(), 100);
    counters.breaks.Add(detail.empty() ? reason : absl::StrCat(reason, ": ", detail));
  }
  if (item.graph_digest().empty()) return;
  if (!was_known || is_compilable) {
    counters.sir.misses.Add(was_known ? Counters::kUncompiled : Counters::kAbsent);
    return;
  }
  ++counters.sir.hits;
  if (client_.backend() != v1::BACKEND_REPLAY) CountSaving(item.graph_digest());
}

void Catalog::CountSaving(const Digest& graph) {
  const cache::Bytes cost = tenant_->Find({shelves::kCompileTimes, NativePlanId(graph)});
  if (uint64_t micros = 0; cost != nullptr && absl::SimpleAtoi(*cost, &micros)) {
    tenant_->counters().saved_compile_micros += micros;
  }
}

cache::Key Catalog::KeyOf(const char* shelf, const std::string& name) const {
  return {shelf, DigestOf(scope_ + name)};
}

cache::Bytes Catalog::PutGraph(const Digest& digest, const sir::Graph& graph) {
  v1::Graph proto;
  graph.ToProto(&proto);
  return tenant_->Put(KeyOf(shelves::kGraphs, digest), CanonicalBytes(proto));
}

void Catalog::AddNativePlan(const Digest& digest, const std::string& graph, v1::Bundle& bundle) {
  if (client_.backend() == v1::BACKEND_REPLAY) return;
  if (const cache::Bytes plan = FindNativePlan(digest)) {
    bundle.set_native_plan(*plan);
    if (const cache::Bytes other = ForDerivatives().FindNativePlan(digest))
      bundle.set_plan_for_derivatives(*other);
  } else {
    bundle.set_compilable(true);
    bundle.set_graph(graph);
  }
}

}  // namespace sotd::server

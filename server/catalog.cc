#include "server/catalog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "server/limits.h"
#include "sotd/v1/sir.pb.h"
#include "sotd/v1/stored.pb.h"
#include "translator/bytecode/dialect.h"
#include "translator/compiler/replay_plan.h"

namespace sotd::server {
namespace {

constexpr const char* kFrames = "frame";
constexpr const char* kVariants = "variant";
constexpr const char* kResumeCode = "resume";
constexpr const char* kGraphs = "graph";
constexpr const char* kReplayPlans = "replay";
constexpr const char* kNativePlans = "native";

// Most calls take the first variant of an offer, so a few are enough for one round trip.
constexpr int kOfferedVariants = 4;
constexpr size_t kOfferedBytes = 4 << 20;

const char* NameOf(Memory::Shelf shelf) {
  switch (shelf) {
    case Memory::Shelf::kCode:
      return "code";
    case Memory::Shelf::kResume:
      return kResumeCode;
    case Memory::Shelf::kInference:
      return "inference";
  }
  return "";
}

v1::VariantList ParseList(const cache::Bytes& bytes) {
  v1::VariantList list;
  if (bytes != nullptr && !list.ParseFromString(*bytes)) list.Clear();
  return list;
}

void ExtendList(Library& library, const Digest& frame, const v1::VariantList& added) {
  const std::lock_guard lock(library.variant_lists);
  v1::VariantList list = ParseList(library.store.Find({kFrames, frame}));
  auto& items = *list.mutable_items();
  for (const v1::VariantList::Item& item : added.items()) {
    const auto is_same = [&](const auto& other) { return other.digest() == item.digest(); };
    items.erase(std::remove_if(items.begin(), items.end(), is_same), items.end());
    if (items.size() >= kMaxVariants) items.erase(items.begin());
    *items.Add() = item;
  }
  library.store.Put({kFrames, frame}, CanonicalBytes(list));
}

}  // namespace

void Library::Import(const cache::Key& key, std::string value) {
  if (key.shelf == kFrames) {
    ExtendList(*this, key.id, ParseList(std::make_shared<const std::string>(std::move(value))));
  } else {
    store.Put(key, std::move(value));
  }
}

void Library::Describe(v1::StatsReply& stats) {
  cache::UsageByShelf usage = store.Measure();
  // A cache's entries are those of its first shelf.
  const auto describe = [&](const char* name, const Counters::Cache& counts,
                            std::initializer_list<const char*> shelves) {
    v1::StatsReply::Cache& cache = (*stats.mutable_caches())[name];
    cache.set_hits(counts.hits);
    cache.set_misses(counts.misses);
    cache.set_entries(usage[*shelves.begin()].entries);
    for (const char* shelf : shelves) cache.set_bytes(cache.bytes() + usage[shelf].bytes);
  };
  describe("frame", counters.frame, {kFrames, kVariants});
  describe("resume", counters.resume, {kResumeCode});
  describe("sir", counters.sir, {kGraphs, kReplayPlans, kNativePlans});

  const cache::Store::Health health = store.health();
  stats.set_build(build);
  stats.set_store_problem(health.problem);
  stats.set_evictions(health.evictions);
  stats.set_damaged_entries(health.damaged);
  stats.set_translations(counters.translations);
  stats.set_compilations(counters.compilations);
  stats.set_failed_compilations(counters.failed_compilations);
  stats.set_refusals(counters.refusals);
}

absl::StatusOr<Catalog> Catalog::For(const v1::Client& client, Library& library) {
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
  return Catalog(client, library);
}

Catalog::Catalog(const v1::Client& client, Library& library)
    : client_(client),
      library_(&library),
      scope_(DigestOf(DigestOf(library.build) + CanonicalBytes(client.environment()))) {}

std::optional<std::string> Catalog::Find(Shelf shelf, const std::string& key) {
  const cache::Bytes bytes = library_->store.Find(KeyOf(NameOf(shelf), key));
  if (shelf == Shelf::kResume) library_->counters.resume.Count(bytes != nullptr);
  return bytes == nullptr ? std::nullopt : std::optional(*bytes);
}

void Catalog::Put(Shelf shelf, const std::string& key, std::string bytes) {
  library_->store.Put(KeyOf(NameOf(shelf), key), std::move(bytes));
}

Digest Catalog::FrameId(const v1::Entry& entry) const {
  return KeyOf(kFrames, CanonicalBytes(entry)).id;
}

v1::TranslateReply::Offer Catalog::Offer(const Digest& frame, const std::set<Digest>& seen) {
  cache::Store& store = library_->store;
  const v1::VariantList list = ParseList(store.Find({kFrames, frame}));
  v1::TranslateReply::Offer offer;
  for (auto item = list.items().rbegin(); item != list.items().rend(); ++item) {
    if (offer.bundles_size() == kOfferedVariants || offer.ByteSizeLong() > kOfferedBytes) break;
    if (seen.contains(item->digest())) continue;
    const cache::Bytes variant = store.Find(KeyOf(kVariants, item->digest()));
    if (variant == nullptr) continue;
    v1::Bundle bundle;
    if (const Digest& graph = item->graph_digest(); !graph.empty()) {
      const cache::Bytes plan = store.Find(KeyOf(kReplayPlans, graph));
      if (plan == nullptr || store.Find(KeyOf(kGraphs, graph)) == nullptr) continue;
      bundle.set_replay_plan(*plan);
      AddNativePlan(graph, bundle);
    }
    bundle.set_digest(item->digest());
    bundle.set_variant(*variant);
    *offer.add_bundles() = std::move(bundle);
  }
  return offer;
}

std::vector<v1::Variant> Catalog::Variants(const Digest& frame) {
  const v1::VariantList list = ParseList(library_->store.Find({kFrames, frame}));
  std::vector<v1::Variant> variants;
  for (const v1::VariantList::Item& item : list.items()) {
    const cache::Bytes bytes = library_->store.Find(KeyOf(kVariants, item.digest()));
    if (v1::Variant variant; bytes != nullptr && variant.ParseFromString(*bytes)) {
      variants.push_back(std::move(variant));
    }
  }
  return variants;
}

v1::Bundle Catalog::Add(const Digest& frame, const Translation& translation) {
  cache::Store& store = library_->store;
  const Digest& graph = translation.variant.graph_digest();
  v1::Bundle bundle;
  bundle.set_variant(CanonicalBytes(translation.variant));
  bundle.set_digest(DigestOf(bundle.variant()));
  if (translation.graph.has_value()) {
    cache::Bytes plan = store.Find(KeyOf(kReplayPlans, graph));
    const bool is_known = plan != nullptr && store.Find(KeyOf(kGraphs, graph)) != nullptr;
    if (!is_known) {
      v1::Graph proto;
      translation.graph->ToProto(&proto);
      store.Put(KeyOf(kGraphs, graph), CanonicalBytes(proto));
      plan = store.Put(KeyOf(kReplayPlans, graph),
                       CanonicalBytes(compiler::BuildReplayPlan(*translation.graph)));
    }
    bundle.set_replay_plan(*plan);
    AddNativePlan(graph, bundle);
    library_->counters.sir.Count(is_known && !bundle.compilable());
  }
  store.Put(KeyOf(kVariants, bundle.digest()), bundle.variant());

  // The list comes last, so that it never names what a crash kept from being written.
  v1::VariantList added;
  v1::VariantList::Item& item = *added.add_items();
  item.set_digest(bundle.digest());
  item.set_graph_digest(graph);
  ExtendList(*library_, frame, added);
  return bundle;
}

Digest Catalog::NativePlanId(const Digest& graph) const {
  return KeyOf(kNativePlans, DigestOf(graph) + DigestOf(v1::Backend_Name(client_.backend())) +
                                 CanonicalBytes(client_.target()))
      .id;
}

cache::Bytes Catalog::FindNativePlan(const Digest& graph) {
  return library_->store.Find({kNativePlans, NativePlanId(graph)});
}

cache::Bytes Catalog::PutNativePlan(const Digest& graph, std::string plan) {
  return library_->store.Put({kNativePlans, NativePlanId(graph)}, std::move(plan));
}

absl::StatusOr<sir::Graph> Catalog::FindGraph(const Digest& graph) {
  const cache::Bytes bytes = library_->store.Find(KeyOf(kGraphs, graph));
  v1::Graph proto;
  if (bytes == nullptr || !proto.ParseFromString(*bytes)) {
    return absl::NotFoundError("the daemon no longer has the graph");
  }
  return sir::Graph::FromProto(proto);
}

cache::Key Catalog::KeyOf(const char* shelf, const std::string& name) const {
  return {shelf, DigestOf(scope_ + name)};
}

void Catalog::AddNativePlan(const Digest& graph, v1::Bundle& bundle) {
  if (client_.backend() == v1::BACKEND_REPLAY) return;
  const cache::Bytes plan = FindNativePlan(graph);
  if (plan != nullptr) bundle.set_native_plan(*plan);
  bundle.set_compilable(plan == nullptr);
}

}  // namespace sotd::server

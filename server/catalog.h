#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/digest.h"
#include "cache/store.h"
#include "server/counters.h"
#include "sotd/v1/service.pb.h"
#include "translator/codegen/translate.h"

namespace sotd::server {

// What all requests have in common.
struct Library {
  cache::Store store;
  const std::string build;
  Counters counters;
  std::mutex variant_lists;  // Held to change one.

  // Stores an exported entry. A list of variants joins the one that is there.
  void Import(const cache::Key& key, std::string value);
  void Describe(v1::StatsReply& stats);
};

// The three caches as one client sees them: every key includes its environment and this build.
class Catalog final : public Memory {
 public:
  // Refuses a client that this daemon cannot serve. `library` must outlive the catalog.
  static absl::StatusOr<Catalog> For(const v1::Client& client, Library& library);

  const v1::Client& client() const { return client_; }

  std::optional<std::string> Find(Shelf shelf, const std::string& key) override;
  void Put(Shelf shelf, const std::string& key, std::string bytes) override;

  Digest FrameId(const v1::Entry& entry) const;
  // A few of the frame's variants, newest first, without those in `seen` or with a part missing.
  v1::TranslateReply::Offer Offer(const Digest& frame, const std::set<Digest>& seen);
  std::vector<v1::Variant> Variants(const Digest& frame);
  v1::Bundle Add(const Digest& frame, const Translation& translation);

  // A graph that stays on replay has an empty native plan.
  Digest NativePlanId(const Digest& graph) const;
  cache::Bytes FindNativePlan(const Digest& graph);
  cache::Bytes PutNativePlan(const Digest& graph, std::string plan);
  absl::StatusOr<sir::Graph> FindGraph(const Digest& graph);

 private:
  Catalog(const v1::Client& client, Library& library);

  cache::Key KeyOf(const char* shelf, const std::string& name) const;
  void AddNativePlan(const Digest& graph, v1::Bundle& bundle);

  v1::Client client_;
  Library* library_;
  Digest scope_;
};

}  // namespace sotd::server

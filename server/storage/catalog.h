#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/digest.h"
#include "server/storage/tenant.h"
#include "sotd/v1/service.pb.h"
#include "translator/pycode/translate.h"

namespace sotd::server {

// The three caches as one client sees them: every key includes its environment, its build and the
// daemon's.
class Catalog final : public Memo {
 public:
  struct Choice {
    v1::TranslateReply::Offer offer;
    std::vector<v1::VariantList::Item> items;    // One for each bundle.
    const char* miss_cause = Counters::kAbsent;  // If there is none.
  };

  // Refuses a client that this daemon cannot serve. `tenant` must outlive the catalog.
  static absl::StatusOr<Catalog> For(const v1::Client& client, Tenant& tenant);

  const v1::Client& client() const { return client_; }
  Tenant& tenant() const { return *tenant_; }

  std::optional<std::string> Find(Shelf shelf, const std::string& key) override;
  void Put(Shelf shelf, const std::string& key, std::string bytes) override;

  Digest FrameId(const v1::Entry& entry) const;
  // A few of the frame's variants, newest first, without those in `seen` or with a part missing.
  Choice Choose(const Digest& frame, const std::set<Digest>& seen);
  std::vector<v1::Variant> Variants(const Digest& frame);
  v1::Bundle Add(const Digest& frame, const Translation& translation);

  // The same catalog, but its native plans are those that expect derivatives of their gradients.
  Catalog ForDerivatives() const;
  bool expects_derivatives() const { return expects_derivatives_; }
  // Likewise, those for these values of a graph's symbols.
  Catalog ForSizes(std::vector<int64_t> sizes) const;
  const std::vector<int64_t>& fixed_sizes() const { return fixed_sizes_; }

  // A graph that stays on replay has an empty native plan.
  Digest NativePlanId(const Digest& graph) const;
  cache::Bytes FindNativePlan(const Digest& graph);
  cache::Bytes PutNativePlan(const Digest& graph, std::string plan, std::chrono::microseconds cost);
  absl::StatusOr<cache::Bytes> FindGraphBytes(const Digest& graph);
  absl::StatusOr<sir::Graph> FindGraph(const Digest& graph);
  // Takes back a graph that a worker has kept, once the rules of SIR have rebuilt it.
  absl::Status RestoreGraph(const Digest& graph, const std::string& bytes);

  // A worker has taken the variant, and its graph was known before, or was not.
  void CountServed(const v1::VariantList::Item& item, bool was_known, bool is_compilable);
  // A worker has got the graph's native plan without a compilation of its own.
  void CountSaving(const Digest& graph);

 private:
  Catalog(const v1::Client& client, Tenant& tenant);

  cache::Key KeyOf(const char* shelf, const std::string& name) const;
  cache::Bytes PutGraph(const Digest& digest, const sir::Graph& graph);
  void AddNativePlan(const Digest& digest, const std::string& graph, v1::Bundle& bundle);

  v1::Client client_;
  Tenant* tenant_;
  Digest scope_;
  bool expects_derivatives_ = false;
  std::vector<int64_t> fixed_sizes_;
};

}  // namespace sotd::server

#include "server/work/translations.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <memory>
#include <set>
#include <thread>

#include "absl/strings/str_format.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/limits.h"

namespace sotd::server {
namespace {

// How often a waiter looks whether its own worker has left, or the leader's has stalled.
constexpr std::chrono::milliseconds kLookInterval(100);
// A lease in the remote cache is not authenticated, so it is not waited for without end.
constexpr int kLooksAtReplica = std::chrono::seconds(30) / kLookInterval;

// The same for all the entries of one function, or of one place after a break in it.
std::string NameForRanking(const v1::TranslateRequest::Start& start) {
  v1::Entry entry = start.entry();
  entry.clear_structure_digest();
  return absl::StrFormat("%s%s [%.6s]", Printable(start.name(), 100),
                         entry.has_call() ? "" : " after a break",
                         Hex(DigestOf(CanonicalBytes(entry))));
}

}  // namespace

absl::Status Translations::Serve(Tenant& tenant, TranslatePeer& peer) {
  ASSIGN_OR_RETURN(const v1::TranslateRequest request, peer.Receive());
  const v1::TranslateRequest::Start& start = request.start();
  if (start.entry().kind_case() == v1::Entry::KIND_NOT_SET) {
    return absl::InvalidArgumentError("a translation must start with a call or a continuation");
  }
  RETURN_IF_ERROR(CheckLimit(start.ByteSizeLong(), kMaxStartBytes, "bytes in its first message"));
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(start.client(), tenant));
  const Digest frame = catalog.FrameId(start.entry());

  // The cache is searched once more under the lease, since the last leader may have just finished.
  // Of a daemon's waiters, only the one with its lease asks the remote cache.
  std::set<Digest> seen(start.held().begin(), start.held().end());
  std::unique_ptr<cache::Flights::Lease> lease;
  bool has_waited = false;
  for (int looks_at_replica = 0;;) {
    const bool leads = lease != nullptr && (lease->Extend() || looks_at_replica > kLooksAtReplica);
    if (lease != nullptr) tenant.FetchList(frame);
    Catalog::Choice choice = catalog.Choose(frame, seen);
    if (!choice.items.empty()) {
      lease.reset();
      for (const v1::VariantList::Item& item : choice.items) seen.insert(item.digest());
      ASSIGN_OR_RETURN(const bool accepted, MakeOffer(catalog, std::move(choice), peer));
      if (!accepted) continue;
      if (has_waited) ++tenant.counters().shared_translations;
      return absl::OkStatus();
    }
    if (leads) {
      tenant.counters().frame.misses.Add(choice.miss_cause);
      break;
    }
    RETURN_IF_ERROR(peer.CheckPresent());
    if (lease == nullptr) {
      lease = flights_.Lead(tenant.JobKey(frame), kLookInterval);
      has_waited |= lease == nullptr;
    } else {
      std::this_thread::sleep_for(kLookInterval);
      ++looks_at_replica;
      has_waited = true;
    }
  }

  v1::TranslateReply reply;
  ASSIGN_OR_RETURN(*reply.mutable_translated(), Translate(catalog, start, *lease, peer));
  lease.reset();
  reply.set_store_problem(tenants_.store().health().problem);
  return peer.Send(reply);
}

absl::StatusOr<bool> Translations::MakeOffer(Catalog& catalog, Catalog::Choice choice,
                                             TranslatePeer& peer) {
  v1::TranslateReply reply;
  *reply.mutable_offer() = std::move(choice.offer);
  reply.set_store_problem(tenants_.store().health().problem);
  std::vector<bool> compilable;
  for (const v1::Bundle& bundle : reply.offer().bundles()) {
    compilable.push_back(bundle.compilable());
  }
  // A write can be reported as failed when the worker has read it and hung up at once.
  peer.Send(reply).IgnoreError();
  reply.Clear();
  size_t taken = 0;
  if (const absl::StatusOr<v1::TranslateRequest> request = peer.Receive(); request.ok()) {
    if (request->has_rejection()) return false;
    taken = request->taken();
    if (!request->has_taken() || taken >= choice.items.size()) {
      return absl::InvalidArgumentError("an offer must be taken or rejected");
    }
  }
  ++catalog.tenant().counters().frame.hits;
  catalog.CountServed(choice.items[taken], /*was_known=*/true, compilable[taken]);
  return true;
}

absl::StatusOr<v1::Bundle> Translations::Translate(Catalog& catalog,
                                                   const v1::TranslateRequest::Start& start,
                                                   cache::Flights::Lease& lease,
                                                   TranslatePeer& peer) {
  const v1::Entry& entry = start.entry();
  const Digest frame = catalog.FrameId(entry);
  const spdlog::stopwatch stopwatch;
  RemoteWorker worker(peer, lease);
  const std::vector<v1::Variant> earlier = catalog.Variants(frame);
  const absl::StatusOr<Translation> translation =
      translator_(catalog.client().environment(), entry, earlier, worker, catalog);
  RETURN_IF_ERROR(worker.status());
  RETURN_IF_ERROR(translation.status());
  v1::Bundle bundle = catalog.Add(frame, *translation);
  if (const std::optional<sir::Graph>& graph = translation->graph;
      graph && observer_ && bundle.compilable())
    observer_(catalog, *graph, earlier, bundle);

  const std::string name = NameForRanking(start);
  Counters& counters = catalog.tenant().counters();
  ++counters.translations;
  counters.translation_time.Add(stopwatch.elapsed());
  counters.translated_functions.Add(name);
  spdlog::info("translated {} for tenant {} in {:.3f} s and {} round trips", name,
               catalog.tenant().name(), stopwatch.elapsed().count(), worker.round_trips());
  return bundle;
}

}  // namespace sotd::server

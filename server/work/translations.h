#pragma once

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cache/flights.h"
#include "server/storage/catalog.h"
#include "server/storage/tenants.h"
#include "server/work/remote_worker.h"
#include "sotd/v1/service.pb.h"
#include "translator/pycode/translate.h"

namespace sotd::server {

using Translator = std::function<decltype(sotd::Translate)>;

// Answers misses: from the frame cache if a variant fits, and otherwise by translating, once for
// all the workers that miss together. Safe to call from many threads.
class Translations {
 public:
  // Sees each new bundle that can be compiled, with its graph and the entry's earlier variants.
  using Observer = std::function<void(Catalog&, const sir::Graph&, const std::vector<v1::Variant>&,
                                      v1::Bundle&)>;

  // A waiter takes over from a leader whose worker has not answered for `patience`.
  Translations(Tenants& tenants, Translator translator, std::chrono::milliseconds patience,
               Observer observer = nullptr)
      : tenants_(tenants),
        translator_(std::move(translator)),
        observer_(std::move(observer)),
        flights_(patience, tenants.remote()) {}

  absl::Status Serve(Tenant& tenant, TranslatePeer& peer);

 private:
  // Returns whether the worker took a variant.
  absl::StatusOr<bool> MakeOffer(Catalog& catalog, Catalog::Choice choice, TranslatePeer& peer);
  absl::StatusOr<v1::Bundle> Translate(Catalog& catalog, const v1::TranslateRequest::Start& start,
                                       cache::Flights::Lease& lease, TranslatePeer& peer);

  Tenants& tenants_;
  const Translator translator_;
  const Observer observer_;
  cache::Flights flights_;
};

}  // namespace sotd::server

#pragma once

#include "absl/status/statusor.h"
#include "server/storage/tenant.h"
#include "server/work/peer.h"
#include "sotd/v1/inspection.pb.h"
#include "sotd/v1/service.pb.h"
#include "translator/sir/graph.h"

namespace sotd::server {

using InspectPeer = Peer<v1::CompileRequest, v1::Inspection>;

// Kernels are generated anew, and not compiled, so the store need not keep their source.
absl::StatusOr<v1::Inspection> InspectGraph(const sir::Graph& graph, const v1::Client& client);

absl::Status ServeInspection(Tenant& tenant, InspectPeer& peer);

}  // namespace sotd::server

#pragma once

#include <chrono>

#include "absl/status/statusor.h"
#include "server/host/descriptor.h"

namespace sotd::server {

// Undoes what the worker that started the daemon may have set, and holds back the signals that ask
// it to stop. Must be called before any thread is started.
void PrepareProcess();

// Takes such a signal, if one comes in time.
bool AwaitStopSignal(std::chrono::seconds time);

// Forks, and returns in the child. The parent stays until ReportSuccess is given the result, and
// fails if it never is.
absl::StatusOr<Descriptor> Detach();
void ReportSuccess(const Descriptor& parent);

}  // namespace sotd::server

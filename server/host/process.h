#pragma once

#include <chrono>

#include "absl/status/statusor.h"
#include "server/host/descriptor.h"

namespace sotd::server {

// Undoes what the worker that started the daemon may have set, and holds back the signals that ask
// it to stop. Must be called before any thread is started.
void PrepareProcess();

// Those of the machine, or as many as the quota of its container comes to.
int CountCores();

// For a daemon that a job has started for all jobs: drops that job's soft limits, cores and
// priority, as far as the system allows, and adds the system's folders to its PATH.
void LeaveStartersConstraints();

// Gives the system the memory that the daemon has freed, which `malloc` would keep.
void ReleaseFreeMemory();

// Takes a signal that asks it to stop, if one comes in time.
bool AwaitStopSignal(std::chrono::seconds time);

// Forks, and returns in the child, which keeps no descriptor but standard error. The parent stays
// until ReportSuccess is given the result, and fails if it never is.
absl::StatusOr<Descriptor> Detach();
void ReportSuccess(const Descriptor& parent);

}  // namespace sotd::server

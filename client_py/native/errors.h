#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Whether the exception that is set only says that the call failed. The others belong to the job
// and must reach it: a KeyboardInterrupt, a SystemExit, and whatever a signal handler raises.
bool IsPlainFailure();

}  // namespace sotd::native

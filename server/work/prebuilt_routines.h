#pragma once

// The routines that kernels call take seconds to compile. So the build compiles them for each kind
// of processor that its machine may have, into the folder `routines` beside the daemon.

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "base/digest.h"
#include "cache/entry.h"
#include "server/work/toolchain.h"
#include "translator/compiler/target.h"

namespace sotd::server {

// `source` is their text for that target.
Digest IdOfRoutines(const std::string& source, const compiler::Target& target,
                    const std::string& machine);

// The bytes of their object, or null.
cache::Bytes FindPrebuiltRoutines(const Digest& id);

// Compiles those that the folder lacks, and removes all else from it.
absl::Status PrebuildRoutines(const Toolchain& toolchain,
                              const std::filesystem::path& daemons_folder);

}  // namespace sotd::server

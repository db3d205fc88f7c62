#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/storage/tenant.h"
#include "server/work/toolchain.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/cpu/emit/library.h"

namespace sotd::server {

// Makes the shared object of one plan. It compiles only the kernels that no earlier plan of the
// tenant had, in parts that run side by side.
class KernelBuilder {
 public:
  // All must outlive it.
  KernelBuilder(const Toolchain& toolchain, Tenant& tenant, const v1::Target& worker,
                const std::stop_token& stop);

  absl::StatusOr<std::string> Build(const std::vector<compiler::KernelSource>& kernels, int cores);

 private:
  using Part = std::vector<compiler::KernelSource>;

  cache::Key KeyOf(const compiler::KernelSource& kernel) const;
  // Adds the objects that have some of the kernels, and returns the other kernels.
  Part TakeStored(const Part& kernels, std::vector<cache::Bytes>& objects);
  absl::StatusOr<cache::Bytes> ObjectOf(const Part& part);
  absl::StatusOr<cache::Bytes> ObjectOfRoutines();
  absl::StatusOr<cache::Bytes> CompileAndStore(const std::string& source, const Digest& id);

  const Toolchain& toolchain_;
  Tenant& tenant_;
  const std::string& machine_;
  const std::stop_token& stop_;
  const compiler::Target target_;
  const std::string routines_;
  const Digest library_;
  const Digest context_;  // Of all but its own text that a kernel's code depends on.
};

}  // namespace sotd::server

#include "server/work/kernel_builder.h"

#include <algorithm>
#include <future>
#include <set>

#include "base/status_macros.h"
#include "server/storage/shelves.h"
#include "server/work/prebuilt_routines.h"
#include "translator/compiler/cpu/machine.h"

namespace sotd::server {
namespace {

using compiler::KernelSource;

// Each takes a descriptor and some of the linker's time. Kernels of any more are compiled again.
constexpr size_t kMostStoredObjects = 64;
// The compiler takes about as long for so much of kernels as it does to start.
constexpr size_t kLeastBytesOfPart = 4000;

// Of about equal work, for which the length of the text stands.
std::vector<std::vector<KernelSource>> Divide(std::vector<KernelSource> kernels,
                                              size_t most_parts) {
  if (kernels.empty()) return {};
  const auto work_of = [](const KernelSource& kernel) { return kernel.definition.size(); };
  std::ranges::stable_sort(kernels, std::greater(), work_of);
  size_t total = 0;
  for (const KernelSource& kernel : kernels) total += work_of(kernel);
  std::vector<size_t> loads(
      std::clamp<size_t>(total / kLeastBytesOfPart, 1, std::min(most_parts, kernels.size())));
  std::vector<std::vector<KernelSource>> parts(loads.size());
  for (KernelSource& kernel : kernels) {
    const size_t lightest = std::ranges::min_element(loads) - loads.begin();
    loads[lightest] += work_of(kernel);
    parts[lightest].push_back(std::move(kernel));
  }
  return parts;
}

}  // namespace

KernelBuilder::KernelBuilder(const Toolchain& toolchain, Tenant& tenant, const v1::Target& worker,
                             const std::stop_token& stop)
    : toolchain_(toolchain),
      tenant_(tenant),
      machine_(worker.machine()),
      stop_(stop),
      target_(compiler::TargetOf(worker)),
      routines_(compiler::SourceOfRoutines(target_)),
      library_(IdOfRoutines(routines_, target_, machine_)),
      context_(DigestOf(library_ + toolchain.Identity(machine_))) {}

absl::StatusOr<std::string> KernelBuilder::Build(const std::vector<KernelSource>& kernels,
                                                 int cores) {
  std::vector<cache::Bytes> objects;
  const std::vector<Part> parts = Divide(TakeStored(kernels, objects), std::max(cores, 1));
  std::vector<std::future<absl::StatusOr<cache::Bytes>>> pending;
  pending.reserve(parts.size() + 1);
  pending.push_back(std::async(std::launch::deferred, [&] { return ObjectOfRoutines(); }));
  for (const Part& part : parts)
    pending.push_back(std::async(std::launch::async, [&] { return ObjectOf(part); }));
  for (auto& object : pending) {
    ASSIGN_OR_RETURN(objects.emplace_back(), object.get());
  }
  std::vector<std::string> symbols(kernels.size());
  std::ranges::transform(kernels, symbols.begin(), &KernelSource::symbol);
  return toolchain_.Link(objects, symbols, stop_, machine_);
}

cache::Key KernelBuilder::KeyOf(const KernelSource& kernel) const {
  return {shelves::kKernels, DigestOf(context_ + kernel.symbol)};
}

KernelBuilder::Part KernelBuilder::TakeStored(const Part& kernels,
                                              std::vector<cache::Bytes>& objects) {
  std::set<Digest> taken;
  const auto take = [&](const Digest& id) {
    if (taken.contains(id)) return true;
    cache::Bytes object =
        taken.size() < kMostStoredObjects ? tenant_.Find({shelves::kObjects, id}) : nullptr;
    if (object == nullptr) return false;
    taken.insert(id);
    objects.push_back(std::move(object));
    return true;
  };
  Part missing;
  for (const KernelSource& kernel : kernels) {
    const cache::Bytes id = tenant_.Find(KeyOf(kernel));
    if (id == nullptr || !take(*id)) missing.push_back(kernel);
  }
  return missing;
}

absl::StatusOr<cache::Bytes> KernelBuilder::ObjectOf(const Part& part) {
  const std::string source = compiler::SourceOfKernels(part, target_);
  const Digest id = DigestOf(context_ + source);
  ASSIGN_OR_RETURN(cache::Bytes object, CompileAndStore(source, id));
  for (const KernelSource& kernel : part) tenant_.Put(KeyOf(kernel), id);
  return object;
}

absl::StatusOr<cache::Bytes> KernelBuilder::ObjectOfRoutines() {
  if (cache::Bytes object = FindPrebuiltRoutines(library_)) return object;
  if (cache::Bytes object = tenant_.Find({shelves::kObjects, context_})) return object;
  return CompileAndStore(routines_, context_);
}

absl::StatusOr<cache::Bytes> KernelBuilder::CompileAndStore(const std::string& source,
                                                            const Digest& id) {
  ASSIGN_OR_RETURN(std::string object,
                   toolchain_.Compile(source, target_.compiler_flags, stop_, machine_));
  return tenant_.Put({shelves::kObjects, id}, std::move(object));
}

}  // namespace sotd::server

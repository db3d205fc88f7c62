#include "server/work/prebuilt_routines.h"

#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <set>
#include <sstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "translator/compiler/cpu/emit/library.h"
#include "translator/compiler/cpu/machine.h"

namespace sotd::server {
namespace {

constexpr const char* kFolderOfRoutines = "routines";

std::string NameOfObject(const Digest& id) { return Hex(id) + ".o"; }

std::vector<v1::Target> TargetsOfThisMachine() {
  utsname host{};
  uname(&host);
  std::vector<v1::Target> targets(1);
  targets[0].set_machine(host.machine);
  if (targets[0].machine() != "x86_64") return targets;
  targets.resize(4, targets[0]);
  targets[1].set_vectors(v1::Target::AVX2);
  targets[2].set_vectors(v1::Target::AVX512);
  targets[3].set_vectors(v1::Target::AVX512);
  targets[3].set_bfloat16(v1::Target::DOT_PRODUCTS);
  return targets;
}

// Returns its file.
absl::StatusOr<std::filesystem::path> Prebuild(const Toolchain& toolchain, const v1::Target& worker,
                                               const std::filesystem::path& folder) {
  const compiler::Target target = compiler::TargetOf(worker);
  const std::string source = compiler::SourceOfRoutines(target);
  std::filesystem::path file =
      folder / NameOfObject(IdOfRoutines(source, target, worker.machine()));
  if (exists(file)) return file;
  ASSIGN_OR_RETURN(const std::string object, toolchain.Compile(source, target.compiler_flags, {}));
  const std::string partial = file.string() + ".part";
  if (!(std::ofstream(partial, std::ios::binary) << object).flush())
    return absl::InternalError("cannot write " + partial);
  std::filesystem::rename(partial, file);
  return file;
}

}  // namespace

Digest IdOfRoutines(const std::string& source, const compiler::Target& target,
                    const std::string& machine) {
  return DigestOf(absl::StrCat(machine, " ", absl::StrJoin(target.compiler_flags, " "), source));
}

cache::Bytes FindPrebuiltRoutines(const Digest& id) {
  const std::filesystem::path file = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                     kFolderOfRoutines / NameOfObject(id);
  std::ostringstream object;
  if (!(object << std::ifstream(file, std::ios::binary).rdbuf())) return nullptr;
  return std::make_shared<const std::string>(std::move(object).str());
}

absl::Status PrebuildRoutines(const Toolchain& toolchain,
                              const std::filesystem::path& daemons_folder) {
  const std::filesystem::path folder = daemons_folder / kFolderOfRoutines;
  create_directories(folder);
  std::vector<std::future<absl::StatusOr<std::filesystem::path>>> pending;
  for (const v1::Target& worker : TargetsOfThisMachine())
    pending.push_back(std::async(std::launch::async, Prebuild, toolchain, worker, folder));
  std::set<std::filesystem::path> stale(std::filesystem::directory_iterator(folder), {});
  for (auto& each : pending) {
    ASSIGN_OR_RETURN(const std::filesystem::path file, each.get());
    stale.erase(file);
  }
  for (const std::filesystem::path& file : stale) remove(file);
  return absl::OkStatus();
}

}  // namespace sotd::server

// native_planner FOLDER [--even-if-small]
//
// Reads `graph` and `target` in the folder. Writes `dump`, `replay` and, unless the graph is left
// to replay, `plan`, `source.cc` and `flags`.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

#include "absl/strings/str_join.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/backends/native_plan.h"
#include "translator/backends/replay_plan.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/ops/op_set.h"

namespace sotd::compiler {
namespace {

template <typename Message>
Message ReadMessage(const std::filesystem::path& path) {
  std::ifstream file(path);
  Message message;
  message.ParseFromIstream(&file);
  return message;
}

absl::Status WritePlan(const std::filesystem::path& folder, bool even_if_small) {
  ASSIGN_OR_RETURN(
      const sir::Graph graph,
      sir::Graph::FromProto(ReadMessage<v1::Graph>(folder / "graph"), ops::PaddleOps()));
  const auto worker = ReadMessage<v1::Target>(folder / "target");
  std::string dump = sir::Dump(graph);
  ASSIGN_OR_RETURN(
      const std::optional<NativePlan> native,
      BuildNativePlan(graph, worker,
                      {.even_if_small = even_if_small, .verifies_each_pass = true, .dump = &dump}));
  std::ofstream(folder / "dump") << dump;
  std::ofstream(folder / "replay") << CanonicalBytes(BuildReplayPlan(graph));
  if (native) {
    std::ofstream(folder / "plan") << CanonicalBytes(native->plan);
    const Target target = TargetOf(worker);
    std::ofstream(folder / "source.cc") << SourceOfKernels(native->kernels, target);
    std::ofstream(folder / "routines.cc") << SourceOfRoutines(target);
    std::ofstream(folder / "flags") << absl::StrJoin(target.compiler_flags, " ");
    std::ofstream for_gcc(folder / "flags_for_gcc");
    for (const std::string_view flag : kFlagsForGcc) for_gcc << flag << ' ';
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace sotd::compiler

int main(int argc, char** argv) {
  const absl::Status status = argc < 2 ? absl::InvalidArgumentError("no folder was given")
                                       : sotd::compiler::WritePlan(argv[1], argc > 2);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}

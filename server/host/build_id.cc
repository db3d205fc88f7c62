#include "server/host/build_id.h"

#include <link.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/digest.h"

namespace sotd::server {
namespace {

int FindBuildId(dl_phdr_info* program, size_t, void* id) {
  const std::array<uint32_t, 4> header = {4, 20, NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16};
  const std::string_view start(reinterpret_cast<const char*>(header.data()), sizeof header);
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* address = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    const std::string_view notes(address, segment.p_memsz);
    if (const size_t at = notes.find(start); at != std::string_view::npos) {
      *static_cast<std::string*>(id) = Hex(notes.substr(at + start.size(), header[1]));
    }
  }
  return 1;  // The program comes before its libraries.
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(FindBuildId, &id);
  return id;
}

}  // namespace sotd::server

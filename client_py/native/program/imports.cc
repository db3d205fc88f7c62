#include "client_py/native/program/imports.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <cstring>
#include <span>
#include <utility>

namespace sotd::native {
namespace {

// Zero if there is none.
Elf64_Xword DynamicEntry(const link_map& library, Elf64_Sxword tag) {
  const Elf64_Dyn* entry = library.l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_un.d_val;
}

template <typename T>
const T* At(Elf64_Addr address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void* const* FindImport(const char* library, const char* function) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    return nullptr;
  }
  // The loader has turned these entries into addresses.
  const auto* symbols = At<Elf64_Sym>(DynamicEntry(*map, DT_SYMTAB));
  const auto* names = At<char>(DynamicEntry(*map, DT_STRTAB));
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const std::span relocations(At<Elf64_Rela>(DynamicEntry(*map, table)),
                                DynamicEntry(*map, bytes) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      if (std::strcmp(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, function) == 0) {
        return At<void*>(map->l_addr + relocation.r_offset);
      }
    }
  }
  return nullptr;
}

}  // namespace sotd::native

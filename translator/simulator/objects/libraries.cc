#include "translator/simulator/objects/libraries.h"

#include "base/helpers.h"

namespace sotd::simulator {

std::string LibraryFileOf(Heap& heap, Value code) {
  while (!code->source) code = std::get<Code>(code->storage).parent;
  const Constant* file =
      heap.facts().unguarded().About(code->source->handle, helpers::queries::kLibraryFile);
  const auto* text = file == nullptr ? nullptr : file->As<Constant::Str>();
  return text == nullptr ? "" : text->utf8;
}

}  // namespace sotd::simulator

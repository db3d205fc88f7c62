#pragma once

// Whole sources for the C++ compiler, from kernels and the files of library/. They include no
// header, and hold no text from a request.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "translator/compiler/target.h"
#include "translator/sir/meta.h"

namespace sotd::compiler {

struct KernelSource {
  std::string symbol;    // Of its entry point. It is a digest of the rest.
  sir::DType precision;  // Of its vectors.
  std::string definition;
};

// Any kernels can share a source. Its object must be linked with that of the routines.
std::string SourceOfKernels(std::span<const KernelSource> kernels, const Target& target);
// The large functions that kernels call. They are the same for all graphs.
std::string SourceOfRoutines(const Target& target);

struct LibraryText {
  using Files = std::vector<std::string_view>;
  // What the kernels of one precision see. A source has only the sections that it needs.
  struct Part {
    Files core, sections;
  };

  Files shared;
  Part floats, doubles;
  Files routines, float_routines;  // Of both precisions, and of floats alone.
};
const LibraryText& TextOfLibrary();

}  // namespace sotd::compiler

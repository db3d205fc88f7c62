#pragma once

// Parsing the whole kernel library takes the C++ compiler as long as five kernels do. So a source
// leaves out each *section*, or file, of which it names nothing.

#include <span>
#include <string_view>
#include <vector>

namespace sotd::compiler {

// Those that `code` needs, in their order. A section may use the ones before it. Each of its
// declarations must start a line, and have its name there.
std::vector<std::string_view> SectionsFor(std::string_view code,
                                          std::span<const std::string_view> sections);

}  // namespace sotd::compiler

// The line and exception tables of a code object, as one entry for each two-byte code unit.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/bytecode/dialect.h"
#include "translator/bytecode/instruction.h"

namespace sotd::bytecode {

using UnitPositions = std::vector<std::optional<Position>>;
using UnitHandlers = std::vector<std::optional<Handler>>;  // Their targets are units too.

absl::StatusOr<UnitPositions> ReadLineTable(const Dialect& dialect, std::string_view table,
                                            size_t unit_count);
std::string WriteLineTable(const Dialect& dialect, const UnitPositions& positions);

absl::StatusOr<UnitHandlers> ReadExceptionTable(std::string_view table, size_t unit_count);
std::string WriteExceptionTable(const UnitHandlers& handlers);

}  // namespace sotd::bytecode

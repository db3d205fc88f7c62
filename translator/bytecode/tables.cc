#include "translator/bytecode/tables.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace sotd::bytecode {
namespace {

// Both tables write numbers in groups of six bits, but in opposite orders.
constexpr int kGroupBits = 6;
constexpr int kGroupMask = 0x3f;
constexpr int kMoreGroups = 0x40;
constexpr int kOpensEntry = 0x80;
constexpr int kMaxNumberBits = 24;

// The kinds of location entry. Those below kOneLine hold the high bits of a column.
constexpr int kOneLine = 10;  // To 12, by the change of line.
constexpr int kNoColumns = 13;
constexpr int kFullPosition = 14;
constexpr int kNoPosition = 15;
constexpr size_t kMaxLocationUnits = 8;

constexpr int kNoLineInPair = -128;
constexpr int kMaxLineStepInPair = 127;
constexpr size_t kMaxUnitsInPair = 127;

// Gives zeros once it has failed, so that callers check once for each entry.
class TableReader {
 public:
  explicit TableReader(std::string_view bytes) : rest_(bytes) {}

  bool More() const { return !failed_ && !rest_.empty(); }
  bool failed() const { return failed_; }

  int Byte() {
    if (!More()) return Fail();
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  int LowGroupFirst() {
    int value = 0;
    for (int shift = 0; shift < kMaxNumberBits; shift += kGroupBits) {
      const int byte = Byte();
      value |= (byte & kGroupMask) << shift;
      if ((byte & kMoreGroups) == 0) return value;
    }
    return Fail();
  }

  int HighGroupFirst() {
    int value = 0;
    for (int bits = 0; bits < kMaxNumberBits; bits += kGroupBits) {
      const int byte = Byte();
      value = value << kGroupBits | (byte & kGroupMask);
      if ((byte & kMoreGroups) == 0) return value;
    }
    return Fail();
  }

  int Signed() {
    const int value = LowGroupFirst();
    return (value & 1) != 0 ? -(value >> 1) : value >> 1;
  }

  int Advance(int line, int change) {
    return std::abs(line + change) < 1 << kMaxNumberBits ? line + change : Fail();
  }

 private:
  int Fail() {
    failed_ = true;
    return 0;
  }

  std::string_view rest_;
  bool failed_ = false;
};

void PutByte(std::string& out, size_t byte) { out.push_back(static_cast<char>(byte)); }

void PutLowGroupFirst(std::string& out, unsigned value) {
  for (; value > kGroupMask; value >>= kGroupBits) PutByte(out, (value & kGroupMask) | kMoreGroups);
  PutByte(out, value);
}

void PutHighGroupFirst(std::string& out, size_t value, int flags = 0) {
  if (value > kGroupMask) PutHighGroupFirst(out, value >> kGroupBits, kMoreGroups);
  PutByte(out, (value & kGroupMask) | flags);
}

void PutSigned(std::string& out, int value) {
  PutLowGroupFirst(out, value < 0 ? -value << 1 | 1 : value << 1);
}

// How many entries from `start` on are equal, up to `limit`.
template <typename T>
size_t RunLength(const std::vector<T>& entries, size_t start, size_t limit = SIZE_MAX) {
  size_t length = 1;
  while (length < limit && start + length < entries.size() &&
         entries[start + length] == entries[start]) {
    ++length;
  }
  return length;
}

struct PositionRun {
  int units;
  std::optional<Position> position;
};

PositionRun ReadLinePair(TableReader& reader, int& line) {
  const int units = reader.Byte() / 2;
  const int byte = reader.Byte();
  const int change = byte > kMaxLineStepInPair ? byte - 256 : byte;
  if (change == kNoLineInPair) return {units};
  line = reader.Advance(line, change);
  return {units, Position{line, line}};
}

PositionRun ReadLocation(TableReader& reader, int& line) {
  const int head = reader.Byte();
  const int units = (head & 7) + 1;
  const int kind = head >> 3 & 15;
  if (kind == kNoPosition) return {units};
  if (kind < kOneLine) {
    const int packed = reader.Byte();
    const int column = kind * 8 + (packed >> 4 & 7);
    return {units, Position{line, line, column, column + (packed & 15)}};
  }
  line = reader.Advance(line, kind < kNoColumns ? kind - kOneLine : reader.Signed());
  if (kind < kNoColumns) return {units, Position{line, line, reader.Byte(), reader.Byte()}};
  if (kind == kNoColumns) return {units, Position{line, line}};
  return {units, Position{line, line + reader.LowGroupFirst(), reader.LowGroupFirst() - 1,
                          reader.LowGroupFirst() - 1}};
}

void PutLinePair(std::string& out, size_t units, const std::optional<Position>& position,
                 int& line) {
  int change = kNoLineInPair;
  while (position) {
    change = std::clamp(position->line - line, -kMaxLineStepInPair, kMaxLineStepInPair);
    line += change;
    if (line == position->line) break;
    PutByte(out, 0);
    PutByte(out, change);
  }
  PutByte(out, units * 2);
  PutByte(out, change);
}

void PutLocation(std::string& out, size_t units, const std::optional<Position>& position,
                 int& line) {
  int kind = kNoPosition;
  if (position) {
    kind = *position == Position{position->line, position->line} ? kNoColumns : kFullPosition;
  }
  PutByte(out, kOpensEntry | kind << 3 | (units - 1));
  if (!position) return;
  PutSigned(out, position->line - line);
  line = position->line;
  if (kind == kNoColumns) return;
  PutLowGroupFirst(out, std::max(position->end_line - line, 0));
  PutLowGroupFirst(out, position->column + 1);
  PutLowGroupFirst(out, position->end_column + 1);
}

}  // namespace

absl::StatusOr<UnitPositions> ReadLineTable(const Dialect& dialect, std::string_view table,
                                            size_t unit_count) {
  UnitPositions positions;
  TableReader reader(table);
  for (int line = 0; reader.More() && positions.size() < unit_count;) {
    const PositionRun run = (dialect.line_pairs ? ReadLinePair : ReadLocation)(reader, line);
    positions.insert(positions.end(), run.units, run.position);
  }
  if (reader.failed()) return absl::InvalidArgumentError("the line table is malformed");
  positions.resize(unit_count);
  return positions;
}

std::string WriteLineTable(const Dialect& dialect, const UnitPositions& positions) {
  std::string table;
  int line = 0;
  for (size_t start = 0, units = 0; start < positions.size(); start += units) {
    units = RunLength(positions, start, dialect.line_pairs ? kMaxUnitsInPair : kMaxLocationUnits);
    (dialect.line_pairs ? PutLinePair : PutLocation)(table, units, positions[start], line);
  }
  return table;
}

absl::StatusOr<UnitHandlers> ReadExceptionTable(std::string_view table, size_t unit_count) {
  UnitHandlers handlers;
  for (TableReader reader(table); reader.More();) {
    const size_t start = reader.HighGroupFirst();
    const size_t end = start + reader.HighGroupFirst();
    const int target = reader.HighGroupFirst();
    const int packed = reader.HighGroupFirst();
    if (reader.failed() || start < handlers.size() || end > unit_count) {
      return absl::InvalidArgumentError("the exception table is malformed");
    }
    const auto entry = (packed & 1) != 0 ? Handler::kOffsetAndException : Handler::kException;
    handlers.resize(start);
    handlers.resize(end, Handler{target, packed >> 1, entry});
  }
  handlers.resize(unit_count);
  return handlers;
}

std::string WriteExceptionTable(const UnitHandlers& handlers) {
  std::string table;
  for (size_t start = 0, units = 0; start < handlers.size(); start += units) {
    units = RunLength(handlers, start);
    const std::optional<Handler>& handler = handlers[start];
    if (!handler) continue;
    const size_t first_byte = table.size();
    PutHighGroupFirst(table, start);
    table[first_byte] = static_cast<char>(table[first_byte] | kOpensEntry);
    PutHighGroupFirst(table, units);
    PutHighGroupFirst(table, handler->target);
    PutHighGroupFirst(table, handler->depth * 2 + (handler->entry == Handler::kException ? 0 : 1));
  }
  return table;
}

}  // namespace sotd::bytecode

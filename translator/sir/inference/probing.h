#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "translator/sir/assumptions.h"

namespace sotd::sir {

// Finds out how a size of an op's result follows from the symbolic sizes of its arguments, from
// what Paddle infers at other values of those. The plan checks the outcome on every call.
class Probes {
 public:
  using Point = std::map<Size, int64_t, Size::Order>;

  // `sizes` are distinct and symbolic. `assumptions` must outlive the probes.
  Probes(const Shape& sizes, Assumptions& assumptions);

  // The values to try. The first point is the hints; there is no other if nothing is left to vary.
  std::vector<Point> Points() const;
  // Takes the sizes that cannot vary alone to be equal to another one, or else to be constants.
  // Tells whether there were any, so that there are new points to try.
  bool Narrow(const std::vector<bool>& is_valid);
  // The expression that gives the value seen at each valid point. Fixes all sizes if there is none.
  Size Fit(const std::vector<std::optional<int64_t>>& seen);

 private:
  std::vector<int64_t> ValuesOf(const Size& size) const;

  Point hints_;
  Point least_;
  std::vector<Shape> variables_;  // The sizes of each are assumed equal.
  Assumptions* assumptions_;
};

}  // namespace sotd::sir

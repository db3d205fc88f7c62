#include "translator/sir/inference/probing.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace sotd::sir {
namespace {

// Each size takes this many values in a row, which shows how a division up to that rounds.
constexpr int64_t kRun = 8;
constexpr int64_t kFarStep = 840;     // A multiple of each such divisor.
constexpr size_t kMostVariables = 6;  // In one sum or product.

// A guess at a size, from one value for each variable. It serves for constants and for symbols.
using Candidate = std::function<Size(const Shape&)>;

// Those of the form (a * x + b) // c that fit two points between which only x differs.
void AddLines(size_t variable, int64_t x, int64_t y, int64_t far_y, std::vector<Candidate>& out) {
  const int64_t common = std::gcd(far_y - y, kFarStep);
  const int64_t slope = (far_y - y) / common;
  const int64_t divisor = kFarStep / common;
  for (int64_t rest = 0; rest < divisor && divisor <= kRun; ++rest) {
    const Size offset = Size(y) * divisor + rest - Size(slope) * x;
    out.emplace_back([=](const Shape& at) { return (at[variable] * slope + offset) / divisor; });
  }
}

// Those that are the sum or the product of some of the variables, adjusted by a constant.
void AddCombinations(const Shape& hints, int64_t y, std::vector<Candidate>& out) {
  for (unsigned set = 1; set < 1U << std::min(hints.size(), kMostVariables); ++set) {
    const auto chosen = [set](const Shape& at) {
      Shape sizes;
      for (size_t i = 0; i < std::min(at.size(), kMostVariables); ++i) {
        if ((set >> i & 1) != 0) sizes.push_back(at[i]);
      }
      return sizes;
    };
    const auto sum = [=](const Shape& at) {
      const Shape sizes = chosen(at);
      return std::accumulate(sizes.begin(), sizes.end(), Size());
    };
    const Size offset = y - sum(hints);
    const Size scale = y / ElementCount(chosen(hints));
    out.emplace_back([=](const Shape& at) { return sum(at) + offset; });
    out.emplace_back([=](const Shape& at) { return ElementCount(chosen(at)) * scale; });
  }
}

}  // namespace

Probes::Probes(const Shape& sizes, Assumptions& assumptions) : assumptions_(&assumptions) {
  for (const Size& size : sizes) {
    hints_[size] = size.hint();
    // Zero and negative arguments have meanings of their own, and kernels treat empty axes apart.
    if (size.hint() > 0 && size.hint() < int64_t{1} << 30) {
      assumptions.Less(0, size);
      least_[size] = std::max<int64_t>(assumptions.RangeOf(size).least, 1);
      variables_.push_back({size});
    } else {
      assumptions.Fix(size);
    }
  }
}

std::vector<int64_t> Probes::ValuesOf(const Size& size) const {
  std::vector<int64_t> values = {size.hint() + kFarStep};
  for (int64_t step = 1; step <= kRun; ++step) values.push_back(size.hint() + step);
  const int64_t least = least_.at(size);
  for (const int64_t small : {least, least + 1, size.hint() / 2}) {
    if (small >= least && small < size.hint()) values.push_back(small);
  }
  return values;
}

std::vector<Probes::Point> Probes::Points() const {
  std::vector<Point> points = {hints_};
  Point joint = hints_;
  int64_t distance = 0;
  for (const Shape& variable : variables_) {
    for (const int64_t value : ValuesOf(variable[0])) {
      Point& point = points.emplace_back(hints_);
      for (const Size& size : variable) point[size] = value;
    }
    distance += kRun * 3;
    for (const Size& size : variable) joint[size] += distance;
  }
  if (variables_.size() > 1) points.push_back(std::move(joint));
  return points;
}

bool Probes::Narrow(const std::vector<bool>& is_valid) {
  std::vector<Shape> free;
  std::map<int64_t, std::vector<Shape>> stuck;  // By their hint.
  size_t next = 1;
  for (const Shape& variable : variables_) {
    (is_valid[next] ? free : stuck[variable[0].hint()]).push_back(variable);
    next += ValuesOf(variable[0]).size();
  }
  for (const auto& [hint, alike] : stuck) {
    Shape merged;
    for (const Shape& variable : alike)
      merged.insert(merged.end(), variable.begin(), variable.end());
    for (const Size& size : merged) assumptions_->Equal(size, alike.size() > 1 ? merged[0] : hint);
    if (alike.size() > 1) free.push_back(std::move(merged));
  }
  variables_ = std::move(free);
  return !stuck.empty();
}

Size Probes::Fit(const std::vector<std::optional<int64_t>>& seen) {
  const int64_t today = *seen[0];
  const std::vector<Point> points = Points();
  const auto coordinates = [&](const Point& point) {
    Shape at;
    for (const Shape& variable : variables_) at.emplace_back(point.at(variable[0]));
    return at;
  };
  std::vector<Candidate> candidates = {[=](const Shape&) { return Size(today); }};
  Shape symbols;
  size_t next = 1;
  for (const Shape& variable : variables_) {
    AddLines(symbols.size(), variable[0].hint(), today, seen[next].value_or(today), candidates);
    symbols.push_back(variable[0]);
    next += ValuesOf(variable[0]).size();
  }
  for (size_t i = 0; i < symbols.size(); ++i) {
    candidates.emplace_back([=](const Shape& at) { return at[i] * at[i]; });
  }
  AddCombinations(coordinates(hints_), today, candidates);
  for (const Candidate& candidate : candidates) {
    bool fits = true;
    for (size_t i = 0; fits && i < points.size(); ++i) {
      fits = !seen[i] || candidate(coordinates(points[i])) == *seen[i];
    }
    if (fits) return candidate(symbols);
  }
  for (const Size& size : symbols) assumptions_->Fix(size);
  return today;
}

}  // namespace sotd::sir

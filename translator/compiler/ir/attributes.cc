#include "translator/compiler/ir/attributes.h"

#include <array>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace sotd::compiler {
namespace {

struct AttributeText {
  std::string operator()(NoAttribute /*none*/) const { return ""; }
  std::string operator()(InputIndex input) const {
    return absl::StrCat(" ", input.index, (*this)(input.packing));
  }
  std::string operator()(Packing packing) const {
    return std::array{"", " in panels", " transformed"}[static_cast<size_t>(packing)];
  }
  std::string operator()(Mark mark) const { return absl::StrCat(" #", mark.number); }
  std::string operator()(const Permutation& order) const { return " axes " + Text(order.axes); }
  std::string operator()(const ReducedAxes& reduced) const { return " axes " + Text(reduced.axes); }
  std::string operator()(Axis along) const { return absl::StrCat(" axis ", along.axis); }

  std::string operator()(const Scalar& scalar) const {
    if (scalar.kind == Scalar::Kind::kRealInput) return absl::StrCat(" s", scalar.bits);
    if (scalar.kind == Scalar::Kind::kInteger) return " " + scalar.integer.ToString();
    return absl::StrCat(" ", std::bit_cast<double>(scalar.bits));
  }
  std::string operator()(const SliceRange& range) const {
    return absl::StrCat(" axis ", range.axis, " from ", range.start.ToString(), " by ", range.step);
  }
  std::string operator()(const IndexBound& bound) const {
    return absl::StrCat(" below ", bound.size.ToString(), bound.wraps ? " wraps" : "");
  }
  std::string operator()(const SortOrder& order) const {
    return absl::StrCat(" axis ", order.axis, order.descending ? " descending" : " ascending");
  }
  std::string operator()(Cell cell) const {
    return std::array{" lstm", " gru", " tanh", " relu"}[static_cast<size_t>(cell)];
  }
  std::string operator()(const Window& window) const {
    return absl::StrCat(" window ", Text(window.size), " by ", Text(window.strides), " groups ",
                        window.groups);
  }
};

std::strong_ordering OrSizes(std::strong_ordering first, const Size& a, const Size& b) {
  return std::is_eq(first) ? CompareShapes({a}, {b}) : first;
}

}  // namespace

std::optional<double> Scalar::value() const {
  if (kind == Kind::kReal) return std::bit_cast<double>(bits);
  if (kind == Kind::kRealInput || !integer.is_constant()) return std::nullopt;
  return static_cast<double>(integer.hint());
}

std::strong_ordering Scalar::operator<=>(const Scalar& other) const {
  return OrSizes(std::tie(kind, bits) <=> std::tie(other.kind, other.bits), integer, other.integer);
}

std::strong_ordering SliceRange::operator<=>(const SliceRange& other) const {
  return OrSizes(std::tie(axis, step) <=> std::tie(other.axis, other.step), start, other.start);
}

std::strong_ordering IndexBound::operator<=>(const IndexBound& other) const {
  return OrSizes(wraps <=> other.wraps, size, other.size);
}

std::string Dump(const Attribute& attribute) { return std::visit(AttributeText(), attribute); }

}  // namespace sotd::compiler

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/constant.h"
#include "translator/sir/size.h"

namespace sotd::v1 {
class TensorMeta;
}

namespace sotd::sir {

enum class DType : uint8_t {
  kBool,
  kUint8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

std::string_view NameOf(DType dtype);  // "float32"
int ByteCount(DType dtype);
// Takes "float32", "dtype.float32" or "VarType.FP32".
std::optional<DType> DTypeNamed(std::string_view name);
// "cpu", of "Place.cpu" or "CPUPlace.cpu".
std::optional<std::string> PlaceNamed(std::string_view name);

inline bool IsInteger(DType dtype) { return dtype >= DType::kUint8 && dtype <= DType::kInt64; }
inline bool IsDiscrete(DType dtype) { return dtype == DType::kBool || IsInteger(dtype); }
inline bool IsFloat(DType dtype) { return dtype >= DType::kFloat16 && dtype <= DType::kFloat64; }
inline bool IsComplex(DType dtype) { return dtype >= DType::kComplex64; }

// All that is known about a tensor without its data.
struct TensorMeta {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::optional<Shape> strides;  // In elements. Unset if no rule can tell.
  bool stop_gradient = true;
  std::string place = "cpu";  // Or "gpu:+0", the worker's own.
  // Set for a *sparse* tensor, Paddle's SelectedRows: some rows of one that has this many, each
  // with its number. The rest of the meta is that of the rows.
  std::optional<int64_t> height;

  // From the tuple that READ_META gives.
  static absl::StatusOr<TensorMeta> FromConstant(const Constant& tuple);
  // Its sizes have no hints.
  static absl::StatusOr<TensorMeta> FromProto(const v1::TensorMeta& proto);
  void ToProto(v1::TensorMeta* proto) const;

  void MapSizes(absl::FunctionRef<Size(const Size&)> map);
  void ForEachSymbol(absl::FunctionRef<void(const Size&)> visit) const;

  bool is_sparse() const { return height.has_value(); }
  bool IsSurelyContiguous() const;
  int rank() const { return static_cast<int>(shape.size()); }
  std::string ToString() const;
};

// Many of Paddle's kernels raise if a tensor has more axes.
inline constexpr int kRankOfAllKernels = 6;

// Whether a tensor could have this shape: no negative size, and not too many axes or elements.
bool IsPossible(const Shape& shape);

// The strides that Paddle gives a new tensor.
Shape ContiguousStrides(const Shape& shape);

}  // namespace sotd::sir

#include "translator/sir/meta.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "sotd/v1/sir.pb.h"

namespace sotd::sir {
namespace {

struct DTypeNames {
  std::string_view name, var_type;
};

// In the order of DType.
constexpr std::array<DTypeNames, 12> kDTypeNames = {{
    {"bool", "BOOL"},
    {"uint8", "UINT8"},
    {"int8", "INT8"},
    {"int16", "INT16"},
    {"int32", "INT32"},
    {"int64", "INT64"},
    {"float16", "FP16"},
    {"bfloat16", "BF16"},
    {"float32", "FP32"},
    {"float64", "FP64"},
    {"complex64", "COMPLEX64"},
    {"complex128", "COMPLEX128"},
}};

std::optional<Shape> ShapeOfTuple(const Constant& constant) {
  const auto* tuple = constant.As<Constant::Tuple>();
  if (tuple == nullptr) return std::nullopt;
  Shape shape;
  for (const Constant& item : tuple->items) {
    if (!item.Is<int64_t>()) return std::nullopt;
    shape.emplace_back(*item.As<int64_t>());
  }
  return shape;
}

using StoredConstants = google::protobuf::RepeatedField<int64_t>;
using StoredSizes = google::protobuf::RepeatedPtrField<v1::Size>;

Shape LoadShape(const StoredConstants& constants, const StoredSizes& sizes) {
  Shape shape(constants.begin(), constants.end());
  for (const v1::Size& size : sizes) shape.push_back(Size::FromProto(size));
  return shape;
}

void StoreShape(const Shape& shape, StoredConstants* constants, StoredSizes* sizes) {
  if (AreConstants(shape)) {
    for (const Size& size : shape) constants->Add(size.hint());
  } else {
    for (const Size& size : shape) size.ToProto(sizes->Add());
  }
}

absl::StatusOr<TensorMeta> Checked(TensorMeta meta) {
  if (AreConstants(meta.shape) && !IsPossible(meta.shape)) {
    return absl::UnimplementedError("a tensor of an impossible shape");
  }
  if (meta.height && (meta.rank() == 0 || *meta.height < 1))
    return absl::UnimplementedError("a sparse tensor without rows");
  const bool has_strides = meta.strides && meta.strides->size() == meta.shape.size();
  if (!has_strides) meta.strides.reset();
  return meta;
}

}  // namespace

std::string_view NameOf(DType dtype) { return kDTypeNames[static_cast<size_t>(dtype)].name; }

int ByteCount(DType dtype) {
  constexpr std::array kBytes = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kBytes[static_cast<size_t>(dtype)];
}

std::optional<DType> DTypeNamed(std::string_view name) {
  const bool is_var_type = name.starts_with("VarType.");
  if (is_var_type || name.starts_with("dtype.")) name.remove_prefix(name.find('.') + 1);
  for (size_t i = 0; i < kDTypeNames.size(); ++i) {
    const DTypeNames& names = kDTypeNames[i];
    if (name == (is_var_type ? names.var_type : names.name)) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::optional<std::string> PlaceNamed(std::string_view name) {
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos || !name.substr(0, dot).ends_with("Place")) return std::nullopt;
  return std::string(name.substr(dot + 1));
}

absl::StatusOr<TensorMeta> TensorMeta::FromConstant(const Constant& tuple) {
  absl::Status malformed = absl::InvalidArgumentError("a malformed tensor meta");
  const auto* fields = tuple.As<Constant::Tuple>();
  if (fields == nullptr || fields->items.size() != 6) return malformed;
  const auto* dtype_name = fields->items[0].As<Constant::Named>();
  std::optional<Shape> shape = ShapeOfTuple(fields->items[1]);
  const bool* stop_gradient = fields->items[3].As<bool>();
  const auto* place_name = fields->items[4].As<Constant::Named>();
  if (dtype_name == nullptr || !shape || stop_gradient == nullptr || place_name == nullptr) {
    return malformed;
  }
  std::optional<std::string> place = PlaceNamed(place_name->name);
  if (!place) return malformed;
  const std::optional<DType> dtype = DTypeNamed(dtype_name->name);
  if (!dtype) return absl::UnimplementedError(absl::StrCat("a tensor of ", dtype_name->name));
  TensorMeta meta{*dtype, *std::move(shape), ShapeOfTuple(fields->items[2]), *stop_gradient,
                  *std::move(place)};
  if (const int64_t* height = fields->items[2].As<int64_t>()) {
    meta.height = *height;
    meta.strides = ContiguousStrides(meta.shape);
  }
  return Checked(std::move(meta));
}

absl::StatusOr<TensorMeta> TensorMeta::FromProto(const v1::TensorMeta& proto) {
  const std::optional<DType> dtype = DTypeNamed(proto.dtype());
  if (!dtype) return absl::UnimplementedError("a tensor of an unknown dtype");
  TensorMeta meta{*dtype, LoadShape(proto.shape(), proto.sizes()), std::nullopt,
                  proto.stop_gradient(), proto.place()};
  if (proto.has_height()) meta.height = proto.height();
  if (proto.has_strides()) {
    meta.strides = LoadShape(proto.strides().items(), proto.strides().sizes());
  }
  return Checked(std::move(meta));
}

void TensorMeta::ToProto(v1::TensorMeta* proto) const {
  proto->set_dtype(std::string(NameOf(dtype)));
  StoreShape(shape, proto->mutable_shape(), proto->mutable_sizes());
  if (strides) {
    v1::TensorMeta::Strides* out = proto->mutable_strides();
    StoreShape(*strides, out->mutable_items(), out->mutable_sizes());
  }
  proto->set_stop_gradient(stop_gradient);
  proto->set_place(place);
  if (height) proto->set_height(*height);
}

bool TensorMeta::IsSurelyContiguous() const { return strides == ContiguousStrides(shape); }

void TensorMeta::MapSizes(absl::FunctionRef<Size(const Size&)> map) {
  for (Size& size : shape) size = map(size);
  if (!strides) return;
  for (Size& stride : *strides) stride = map(stride);
}

void TensorMeta::ForEachSymbol(absl::FunctionRef<void(const Size&)> visit) const {
  for (const Size& size : shape) size.ForEachSymbol(visit);
  if (!strides) return;
  for (const Size& stride : *strides) stride.ForEachSymbol(visit);
}

std::string TensorMeta::ToString() const {
  std::string text = std::string(NameOf(dtype)) + sir::ToString(shape);
  if (!strides) {
    text += " strides ?";
  } else if (*strides != ContiguousStrides(shape)) {
    text += " strides " + sir::ToString(*strides);
  }
  if (height) absl::StrAppend(&text, " rows of ", *height);
  if (!stop_gradient) text += " grad";
  if (place != "cpu") text += " on " + place;
  return text;
}

bool IsPossible(const Shape& shape) {
  constexpr size_t kMostAxes = 9;
  constexpr int64_t kMostElements = int64_t{1} << 48;
  Size count = 1;
  for (const Size& size : shape) {
    if (size.hint() < 0) return false;
    if (size.hint() > 0) count = count * size.hint();
  }
  return shape.size() <= kMostAxes && count.hint() <= kMostElements;
}

Shape ContiguousStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

}  // namespace sotd::sir

#include "translator/ops/op_set.h"

#include <string_view>

#include "base/helpers.h"
#include "translator/ops/family.h"
#include "translator/ops/movement/appends.h"
#include "translator/ops/traits.h"

namespace sotd::ops {
namespace {

// Signatures that several leaves share.
constexpr std::string_view kOneTensor = "Tensor x|input";
constexpr std::string_view kOneData = "Data x|input";
constexpr std::string_view kTwoTensors = "Tensor x|input, Tensor y|other";
constexpr std::string_view kTwoData = "Data x|input, Data y|other";
constexpr std::string_view kOperator = "Tensor x, any y";
constexpr std::string_view kReflected = "Tensor y, any x";
constexpr std::string_view kOfShape = "sizes shape, dtype dtype, place place";
constexpr std::string_view kLike = "Data x, dtype? dtype, place place";
constexpr std::string_view kRange = "Data start, Data end, Data step, dtype dtype, place place";
constexpr std::string_view kAlongAxes = "Tensor x|input, axes? axis|dim=None, bool keepdim=False";
constexpr std::string_view kDataAlongAxes = "Data x|input, axes? axis|dim=None, bool keepdim=False";
constexpr std::string_view kLocate =
    "Data x|input, int? axis|dim=None, bool keepdim=False, dtype? dtype=None";
constexpr std::string_view kBaseAndFactors =
    "Tensor base|input, Tensor x, Tensor y, float beta=1, float alpha=1";
constexpr std::string_view kGroupsFirst =
    "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, int groups, "
    "ints dilations, str format";
constexpr std::string_view kTransposed =
    "Tensor x, Tensor weight, ints strides, ints paddings, ints output_padding, "
    "sizes output_size, str algorithm, int groups, ints dilations, str format";
constexpr std::string_view kPool =
    "Tensor x, sizes kernel, ints strides, ints paddings, bool ceil_mode, bool exclusive, "
    "str format, str type, bool global, bool adaptive, str algorithm";
constexpr std::string_view kPoolWithIndex =
    "Tensor x, sizes kernel, ints strides, ints paddings, bool global, bool adaptive, bool "
    "ceil_mode";
constexpr std::string_view kUnpooling =
    "Tensor x, Data indices, ints kernel, ints strides, ints paddings, sizes shape, str format";
constexpr std::string_view kInterpolation =
    "Tensor x, any size, any sizes, any scale, str format, size depth, size height, size width, "
    "any scales, str mode, bool align_corners, int align_mode";
constexpr std::string_view kOfDiagonal =
    "Tensor x|input, int offset=0, int first|axis1|dim1=0, int second|axis2|dim2=1";
constexpr std::string_view kShuffle = "Tensor x|input, int factor, str format";
constexpr std::string_view kSgdCall =
    "Data param, Data rate, Data grad, Data? master, bool multi_precision";
constexpr std::string_view kMomentumCall =
    "Data param, Data grad, Data velocity, Data rate, Data? master, number momentum, "
    "bool nesterov, str method, number decay, bool multi_precision, number rescale";
constexpr std::string_view kAdagradCall =
    "Data param, Data grad, Data squares, Data rate, Data? master, number epsilon, "
    "bool multi_precision";
constexpr std::string_view kRmspropCall =
    "Data param, Data squares, Data grad, Data velocity, Data rate, Data? mean, Data? master, "
    "number epsilon, number rho, number momentum, bool centered, bool multi_precision";
constexpr std::string_view kAdamCall =
    "Data param, Data grad, Data rate, Data mean, Data squares, Data? peak, Data power1, "
    "Data power2, Data? master, Data? skip, number beta1, number beta2, number epsilon, "
    "bool lazy, int rows, bool multi_precision, bool global_powers, bool amsgrad";
constexpr std::string_view kLambCall =
    "Data param, Data grad, Data rate, Data mean, Data squares, Data power1, Data power2, "
    "Data? master, Data? skip, number decay, number beta1, number beta2, number epsilon, "
    "bool always_adapt, bool multi_precision";

constexpr sir::DTypes kBits = kBools | kIndices | Only(DType::kUint8);

sir::OpSet MakeOpSet() {
  using enum sir::RuleTrait;
  sir::OpSet ops(ContentsOfResults, AutogradStatesAfter);
  const Definition* current = nullptr;  // The OP that a LEAF is in.
#define LEAF(...) ops.Add({__VA_ARGS__, current});
#define OP(kind, name, form, lowering, saves, traits, folding, ...) \
  current = &DefinitionOf(Kind::kind);                              \
  __VA_ARGS__ current = nullptr;
#include "translator/ops/table.inc"
#undef OP
#undef LEAF
  return ops;
}

}  // namespace

bool CanFold(const sir::Op& op) {
  return op.form.exists() && DefinitionOf(op.form)->fold != nullptr;
}

const sir::OpSet& PaddleOps() {
  static const sir::OpSet& ops = *new sir::OpSet(MakeOpSet());
  return ops;
}

bool HasAppends(const sir::Graph& graph) { return !FindAppends(graph).empty(); }

}  // namespace sotd::ops

// The part of `Tensors` that passes data between tensors and Python.

#include "base/helpers.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/tensors/recording.h"

namespace sotd::simulator {

std::optional<Values> Tensors::ContentsOf(Value tensor) {
  if (heap_->As<Tensor>(tensor) == nullptr || heap_->Open(tensor)->source) return std::nullopt;
  const sir::ValueId value = GraphValueOf(tensor);
  const std::optional<sir::Shape> contents = recording_->builder.contents(value);
  if (!contents) return std::nullopt;
  Values items = ValuesOf(*contents);
  if (recording_->builder.meta(value).dtype == sir::DType::kBool) {
    for (Value& item : items) item = heap_->Bool(IntOf(*heap_, item) != 0);
  }
  return items;
}

bool Tensors::HidesData(Value value) {
  if (heap_->As<Tensor>(value) == nullptr) return false;
  if (heap_->Open(value)->source) return true;
  const sir::ValueId tensor = GraphValueOf(value);
  return !recording_->builder.contents(tensor) && recording_->DataOf(*heap_, tensor) == nullptr;
}

Value Tensors::ReadLater(Value tensor) {
  if (heap_->TypeNameOf(tensor) != "Tensor" || !HidesData(tensor)) return nullptr;
  const sir::TensorMeta meta = MetaOf(tensor);
  if (meta.rank() != 0 ||
      (meta.dtype != sir::DType::kFloat32 && meta.dtype != sir::DType::kFloat64))
    return nullptr;
  if (!gradients_.has_derivatives() && !early_reading_) {
    // The losses of boundaries often come before the first derivative.
    const auto is_points = [&](Value x) {
      return heap_->TypeNameOf(x) == "Tensor" && !MetaOf(x).stop_gradient;
    };
    if (meta.stop_gradient || std::ranges::none_of(InputsBehind({tensor}), is_points))
      return nullptr;
    early_reading_ = heap_->safepoint();
  }
  const Value snapshot = CallLeaf("Tensor.clone", {CallLeaf("Tensor.detach", {tensor})});
  return heap_->New(heap_->Named("float"), Reading{{"float", {snapshot}}});
}

void Tensors::CheckReadings() const {
  if (early_reading_ && !gradients_.has_derivatives())
    throw Interrupt{Reason::kTensorData, "", early_reading_};
}

Value Tensors::ArrayOf(Value tensor) {
  if (heap_->Open(tensor)->source) Refuse(Reason::kTensorData);
  const sir::ValueId value = GraphValueOf(tensor);
  const FormulaPtr formula = recording_->DataOf(*heap_, value);
  if (formula == nullptr) Refuse(Reason::kTensorData);
  return Compute(*heap_, Formula::Call("Tensor.numpy", {formula}));
}

Value Tensors::Foresee(const std::string& helper, Value indices) {
  const sir::ValueId value = GraphValueOf(indices);
  const FormulaPtr formula =
      FormulaOfIndices(*heap_, recording_->builder, recording_->sizes, recording_->objects, value);
  return formula == nullptr ? nullptr : Build(*heap_, Formula::Call(helper, {formula}));
}

// A small constant becomes part of the graph. The guards make a tensor of any other array, in each
// call.
Value Tensors::FromArray(Value array, Value dtype, Value place, Value stop_gradient) {
  const FormulaPtr data = FormulaOf(*heap_, array);
  const Value packed = data->has_inputs
                           ? heap_->None()
                           : Compute(*heap_, Formula::Call(helpers::formulas::kPack, {data}));
  if (!heap_->IsNone(packed))
    return CallLeaf(helpers::leaves::kTensorOf, {packed, dtype, place, stop_gradient});
  const Value input =
      Build(*heap_, Formula::Call(helpers::leaves::kTensorOf,
                                  {data, FormulaOf(*heap_, dtype), FormulaOf(*heap_, place),
                                   Formula::Of(Constant::Bool(true))}));
  const Value tensor = CallLeaf("Tensor.clone", {input});
  CallLeaf("setattr", {tensor, heap_->Text("stop_gradient"), stop_gradient});
  return tensor;
}

}  // namespace sotd::simulator

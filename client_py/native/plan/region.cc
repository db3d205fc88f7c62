#include "client_py/native/plan/region.h"

#include <utility>

#include "client_py/native/gil.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {

Region::Region(const Message& region, size_t slot_count,
               std::shared_ptr<const SharedObject> kernels)
    : kernels_(std::move(kernels)),
      part_(region.Bool("has_backward") ? Part::kStep
            : region.Bool("is_update")  ? Part::kUpdate
                                        : Part::kForward),
      saved_bytes_(region.Ints("saved_bytes")),
      bumped_(region.Indexes("bumped", slot_count)),
      bare_(region.Indexes("bare", slot_count)),
      stateful_(region.Indexes("stateful", slot_count)),
      stopped_(region.Indexes("stopped", slot_count)) {
  static int serial = 0;
  name_ = "region " + std::to_string(++serial);
  std::vector<size_t> input_slots;
  for (const Message& input : region.Children("inputs")) {
    input_slots.push_back(input.Index("slot", slot_count));
    inputs_.push_back({input_slots.back(), input.Bool("is_rows")});
  }
  for (const Message& constant : region.Children("constants"))
    constants_.emplace_back(constant, input_slots, kernels_.get());
  for (const Message& output : region.Children("outputs")) {
    outputs_.push_back({output.Index("slot", slot_count),
                        TensorMaker(output.Text("dtype"), output.Ints("shape"))});
  }
  for (const Message& change : region.Children("gradient_changes"))
    gradient_changes_.emplace_back(change, slot_count);
  forward_ = Program(region.Child("forward"), argument_count(), kernels_.get(), name_ + " forward");
}

RegionCall Region::Run(std::span<Ref> slots, const Numbers& numbers) const {
  RegionCall call = {.numbers = numbers};
  std::vector<void*>& arguments = call.arguments;
  arguments.reserve(argument_count());
  for (const auto [slot, is_rows] : inputs_)
    arguments.push_back((is_rows ? RowsOf : DataOf)(SlotAt(slots, slot)));
  for (const Output& output : outputs_) {
    slots[output.slot] = output.maker.Make(numbers);
    arguments.push_back(DataOf(slots[output.slot].get()));
  }
  for (const Number bytes : saved_bytes_) {
    arguments.push_back(call.saved.emplace_back(AllocateBlock(numbers[bytes])).get());
  }
  std::vector<std::shared_ptr<std::byte>> constants;
  try {
    for (const RegionConstant& constant : constants_)
      arguments.push_back(constants.emplace_back(constant.BlockFor(slots, numbers)).get());
    GilRelease release;
    const auto pause = [](void* gil) { static_cast<GilRelease*>(gil)->HandleSignals(); };
    forward_.Run(arguments, numbers, Pauses(pause, &release));
  } catch (const BadIndex& error) {
    Raise(PyExc_IndexError, error.what());
  }
  return call;
}

void Region::Finish(std::span<const Ref> slots) const {
  for (const size_t slot : bumped_) BumpVersion(SlotAt(slots, slot));
  for (const GradientChange& change : gradient_changes_) change.Apply(slots);
  if (!HasShim()) return;
  for (const size_t slot : bare_) TheShim().SetBare(TensorIn(SlotAt(slots, slot)), true);
  for (const size_t slot : stateful_) TheShim().SetBare(TensorIn(SlotAt(slots, slot)), false);
  for (const size_t slot : stopped_) StopGradient(SlotAt(slots, slot));
}

}  // namespace sotd::native

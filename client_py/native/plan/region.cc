#include "client_py/native/plan/region.h"

#include <stdexcept>
#include <string>
#include <utility>

#include "client_py/native/plan/blocks.h"
#include "client_py/native/plan/gil.h"
#include "client_py/native/plan/leaf_call.h"

namespace sotd::native {

class Region::PendingBackward final : public shim::Backward {
 public:
  PendingBackward(std::shared_ptr<const Region> region, std::vector<void*> forward_arguments,
                  std::shared_ptr<std::byte> saved, Numbers numbers)
      : region_(std::move(region)),
        forward_arguments_(std::move(forward_arguments)),
        saved_(std::move(saved)),
        numbers_(std::move(numbers)) {}

  std::shared_ptr<std::byte> Allocate(size_t bytes) const override { return AllocateBlock(bytes); }

  void Run(void* output_gradient, std::span<void* const> input_gradients) const override {
    std::vector<void*> arguments;
    arguments.reserve(forward_arguments_.size() + 1 + input_gradients.size());
    arguments.insert(arguments.end(), forward_arguments_.begin(), forward_arguments_.end());
    arguments.push_back(output_gradient);
    arguments.insert(arguments.end(), input_gradients.begin(), input_gradients.end());
    region_->backward_.Run(arguments, numbers_);
  }

 private:
  std::shared_ptr<const Region> region_;
  std::vector<void*> forward_arguments_;
  std::shared_ptr<std::byte> saved_;
  Numbers numbers_;
};

Region::Region(const Message& region, size_t slot_count,
               std::shared_ptr<const SharedObject> kernels)
    : kernels_(std::move(kernels)), saved_bytes_(region.Int("saved_bytes")) {
  for (const Message& input : region.Children("inputs")) {
    const size_t slot = input_slots_.emplace_back(input.Index("slot", slot_count));
    if (input.Bool("needs_gradient")) slots_needing_gradients_.push_back(slot);
    if (input.Bool("read_by_backward")) slots_read_by_backward_.push_back(slot);
  }
  for (const Message& output : region.Children("outputs")) {
    const size_t slot = output.Index("slot", slot_count);
    outputs_.push_back({slot, TensorMaker(output.Text("dtype"), output.Ints("shape"))});
    if (output.Bool("read_by_backward")) slots_read_by_backward_.push_back(slot);
    if (!output.Bool("differentiable")) continue;
    if (!HasShim()) throw std::runtime_error("a region needs gradients, but there is no shim");
    if (differentiable_slot_) throw std::runtime_error("a region has two differentiable outputs");
    differentiable_slot_ = slot;
  }

  static int serial = 0;
  const std::string name = "region " + std::to_string(++serial);
  const size_t argument_count = input_slots_.size() + outputs_.size() + 1;
  forward_ = Program(region.Child("forward"), argument_count, kernels_.get(), name + " forward");
  backward_ =
      Program(region.Child("backward"), argument_count + 1 + slots_needing_gradients_.size(),
              kernels_.get(), name + " backward");
}

void Region::Run(std::span<Ref> slots, const Numbers& numbers) const {
  std::vector<void*> arguments;
  arguments.reserve(input_slots_.size() + outputs_.size() + 1);
  for (const size_t slot : input_slots_) arguments.push_back(DataOf(SlotAt(slots, slot)));
  for (const Output& output : outputs_) {
    slots[output.slot] = output.maker.Make(numbers);
    arguments.push_back(DataOf(slots[output.slot].get()));
  }
  std::shared_ptr<std::byte> saved =
      saved_bytes_ > 0 ? AllocateBlock(numbers[saved_bytes_]) : nullptr;
  arguments.push_back(saved.get());
  {
    const GilRelease release;
    forward_.Run(arguments, numbers);
  }
  if (!differentiable_slot_.has_value()) return;

  const Ref inputs = Ref::Checked(PyList_New(std::ssize(slots_needing_gradients_)));
  for (size_t i = 0; i < slots_needing_gradients_.size(); ++i) {
    PyList_SET_ITEM(inputs.get(), i, Py_NewRef(slots[slots_needing_gradients_[i]].get()));
  }
  std::vector<shim::TensorObject> read_by_backward;
  read_by_backward.reserve(slots_read_by_backward_.size());
  for (const size_t slot : slots_read_by_backward_) read_by_backward.push_back(slots[slot].get());
  Ref& output = slots[*differentiable_slot_];
  output = RecordBackward(inputs.get(), output.get(), read_by_backward,
                          std::make_unique<PendingBackward>(
                              shared_from_this(), std::move(arguments), std::move(saved), numbers));
}

}  // namespace sotd::native

#include "client_py/native/plan/backward.h"

#include <stdexcept>
#include <utility>

#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {

class Backward::Pending final : public shim::Backward {
 public:
  Pending(std::shared_ptr<const Code> code, RegionCall call)
      : code_(std::move(code)), call_(std::move(call)) {}

  std::shared_ptr<std::byte> Allocate(size_t bytes) const override { return AllocateBlock(bytes); }

  void Run(void* output_gradient, std::span<void* const> input_gradients) const override {
    std::vector<void*> arguments;
    arguments.reserve(call_.arguments.size() + 1 + input_gradients.size());
    arguments.insert(arguments.end(), call_.arguments.begin(), call_.arguments.end());
    arguments.push_back(output_gradient);
    arguments.insert(arguments.end(), input_gradients.begin(), input_gradients.end());
    code_->program.Run(arguments, call_.numbers);
  }

 private:
  std::shared_ptr<const Code> code_;
  RegionCall call_;
};

Backward::Backward(const Message& backward, size_t slot_count, const Region& region)
    : output_(backward.Index("output", slot_count)),
      inputs_(backward.Indexes("inputs", slot_count)),
      read_(backward.Indexes("read", slot_count)),
      saved_(backward.Indexes("saved", region.saved_count())) {
  if (!HasShim()) throw std::runtime_error("a region needs gradients, but there is no shim");
  if (const Number size = backward.Int("stand_in_size"))
    stand_in_.emplace("float32", Extents{size});
  code_ = std::make_shared<const Code>(
      Code{region.kernels(),
           Program(backward.Child("program"), region.argument_count() + 1 + inputs_.size(),
                   region.kernels().get(), region.name() + " backward")});
}

void Backward::Record(std::span<Ref> slots, const RegionCall& call) const {
  if (stand_in_) slots[output_] = stand_in_->Make(call.numbers);
  const Ref inputs = Ref::Checked(PyList_New(std::ssize(inputs_)));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    PyList_SET_ITEM(inputs.get(), i, Py_NewRef(SlotAt(slots, inputs_[i])));
  }
  std::vector<shim::TensorObject> read;
  read.reserve(read_.size());
  for (const size_t slot : read_) read.push_back(SlotAt(slots, slot));
  RegionCall needed = {.arguments = call.arguments, .numbers = call.numbers};
  for (const size_t block : saved_) needed.saved.push_back(call.saved[block]);
  slots[output_] = RecordBackward(inputs.get(), SlotAt(slots, output_), read,
                                  std::make_unique<Pending>(code_, std::move(needed)));
}

}  // namespace sotd::native

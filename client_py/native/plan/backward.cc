#include "client_py/native/plan/backward.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "client_py/native/plan/callbacks.h"
#include "client_py/native/plan/flags.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/python_backward.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {
namespace {

using Change = shim::BackwardCall::Change;

std::vector<shim::TensorObject> TensorsAt(std::span<const Ref> slots,
                                          const std::vector<size_t>& indices) {
  std::vector<shim::TensorObject> tensors;
  tensors.reserve(indices.size());
  for (const size_t index : indices) tensors.push_back(SlotAt(slots, index));
  return tensors;
}

}  // namespace

class Backward::Pending final : public shim::Backward {
 public:
  Pending(std::shared_ptr<const Code> code, RegionCall call)
      : code_(std::move(code)), call_(std::move(call)), account_(Booking::CurrentAccount()) {}

  void Run(shim::BackwardCall& call) const override {
    const Booking booking(Part::kBackward, account_);
    bool is_written = false;
    bool is_moved = false;
    for (size_t i = 0; i < code_->kept.size(); ++i) {
      const Change change = call.ChangeOf(i);
      is_written |= change == Change::kWritten;
      is_moved |= change == Change::kMoved;
    }
    if (call.CreatesGraph() && !is_written && !is_moved && Derive(call)) return;
    const bool serves =
        !call.CreatesGraph() && !is_moved &&
        std::ranges::all_of(code_->decisive, [&](size_t i) { return call.IsWanted(i); });
    void* gradient = serves ? call.OutputGradient() : nullptr;
    if (gradient == nullptr || is_written) code_->encounters->needs_paddle = true;
    if (call.CreatesGraph() && !code_->reruns) code_->encounters->wants_derivatives = true;
    // Only eager's nodes can tell whether a write matters to this backward, or show its ops to a
    // checker.
    if (gradient == nullptr || is_written || AreKernelsWatched()) {
      Recompute(call);
    } else {
      RunProgram(call, gradient);
    }
  }

  // A list in which `derive` keeps what it knows of this node. It needs the GIL.
  PyObject* Notes() const {
    if (!notes_) notes_.emplace(Ref::Checked(PyList_New(0)));
    return notes_->get();
  }

 private:
  void RunProgram(shim::BackwardCall& call, void* output_gradient) const {
    std::vector<void*> arguments;
    arguments.reserve(call_.arguments.size() + 1 + code_->input_count);
    arguments.insert(arguments.end(), call_.arguments.begin(), call_.arguments.end());
    arguments.push_back(output_gradient);
    for (size_t input = 0; input < code_->input_count; ++input) {
      std::shared_ptr<std::byte> block = AllocateBlock(call.GradientBytes(input));
      arguments.push_back(block.get());
      call.SetGradient(input, std::move(block));
    }
    code_->program.Run(arguments, call_.numbers);
  }

  // Through a graph of its own, whose results have compiled backwards in turn.
  bool Derive(shim::BackwardCall& call) const {
    if (!code_->is_derivable || IsInBackward()) return false;
    return DifferentiateInPython(call, [&] {
      if (!RunsOpsPlainly()) return Ref::Borrow(Py_None);
      const Ref wanted = WantedBy(call, code_->input_count);
      const Ref originals =
          ListOf(code_->kept.size(), [&](size_t i) { return NewOriginal(call, i); });
      const Ref seed = Ref::Checked(static_cast<PyObject*>(call.NewOutputGradient(0)));
      return CallBack("derive", Serialized().get(), wanted.get(), seed.get(), originals.get(),
                      Expressions().get(), Notes());
    });
  }

  void Recompute(shim::BackwardCall& call) const {
    const Booking booking(Part::kPaddle);
    DifferentiateInPaddle(call, code_->reruns ? 0 : code_->input_count, [&](PyObject* sources) {
      const Ref kept = ListOf(code_->kept.size(), [&](size_t i) {
        return NewKeptTuple(call, i, code_->reruns ? NewOriginal(call, i) : Py_NewRef(Py_None));
      });
      const Ref addresses = ListOf(
          call_.arguments.size(), [&](size_t i) { return PyLong_FromVoidPtr(call_.arguments[i]); });
      return CallBack("recompute", Serialized().get(), sources, kept.get(), addresses.get(),
                      Expressions().get());
    });
  }

  PyObject* NewOriginal(const shim::BackwardCall& call, size_t kept) const {
    const std::optional<size_t> input = code_->kept[kept];
    return static_cast<PyObject*>(call.NewOriginal(kept, input && call.IsWanted(*input)));
  }

  Ref Serialized() const {
    const std::string& bytes = code_->recomputation;
    return Ref::Checked(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
  }

  Ref Expressions() const {
    return ListOf(call_.numbers.size(), [&](size_t i) {
      return PyLong_FromLongLong(call_.numbers[kFirstExpression + static_cast<Number>(i)]);
    });
  }

  std::shared_ptr<const Code> code_;
  RegionCall call_;
  std::shared_ptr<Account> account_;  // Of its graph.
  mutable std::optional<NodeRef> notes_;
};

Backward::Backward(const Message& backward, size_t slot_count, const Region& region,
                   std::shared_ptr<Encounters> encounters)
    : output_(backward.Index("output", slot_count)),
      inputs_(backward.Indexes("inputs", slot_count)),
      read_(backward.Indexes("read", slot_count)),
      saved_(backward.Indexes("saved", region.saved_count())) {
  if (!HasShim()) throw std::runtime_error("a region needs gradients, but there is no shim");
  if (const Number size = backward.Int("stand_in_size"))
    stand_in_.emplace(backward.Text("stand_in_dtype"), Extents{size});
  if (backward.Bool("is_spent")) return;
  const Ref bytes = backward.Field("recomputation");
  std::vector<std::optional<size_t>> kept(read_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto found = std::ranges::find(read_, inputs_[i]);
    if (found != read_.end()) kept[found - read_.begin()] = i;
  }
  code_ = std::make_shared<const Code>(
      Code{region.kernels(),
           Program(backward.Child("program"), region.argument_count() + 1 + inputs_.size(),
                   region.kernels().get(), region.name() + " backward"),
           std::string(PyBytes_AS_STRING(bytes.get()), PyBytes_GET_SIZE(bytes.get())),
           backward.Indexes("decisive", inputs_.size()), inputs_.size(), std::move(kept),
           backward.Bool("reruns"), backward.Bool("is_derivable"), std::move(encounters)});
}

void Backward::Record(std::span<Ref> slots, const RegionCall& call) const {
  if (stand_in_) slots[output_] = stand_in_->MakeWithoutData(call.numbers);
  if (!code_) return TheShim().RecordSpent(SlotAt(slots, output_));
  RegionCall needed = {.arguments = call.arguments, .numbers = call.numbers};
  for (const size_t block : saved_) needed.saved.push_back(call.saved[block]);
  const shim::TensorObject output = SlotAt(slots, output_);
  TheShim().Record(TensorsAt(slots, inputs_), {&output, 1}, TensorsAt(slots, read_), code_->reruns,
                   std::make_unique<Pending>(code_, std::move(needed)));
}

PyObject* Backward::NotesOf(PyObject* /*module*/, PyObject* tensor) {
  return Guarded([&] {
    const shim::TensorObject output = TensorIn(tensor);
    const auto* pending = dynamic_cast<Pending*>(TheShim().BackwardOf(output));
    return Ref::Borrow(pending != nullptr ? pending->Notes() : Py_None);
  });
}

void Tie::Record(std::span<const Ref> slots) const { TheShim().Tie(TensorsAt(slots, slots_)); }

}  // namespace sotd::native

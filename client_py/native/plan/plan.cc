#include "client_py/native/plan/plan.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <string>

#include "client_py/native/errors.h"
#include "client_py/native/plan/callbacks.h"
#include "client_py/native/program/shared_object.h"

namespace sotd::native {
namespace {

std::shared_ptr<const SharedObject> LoadKernels(const Message& plan) {
  const Ref bytes = plan.Field("shared_object");
  if (PyBytes_Size(bytes.get()) <= 0) return nullptr;
  return std::make_shared<SharedObject>(
      std::string_view(PyBytes_AS_STRING(bytes.get()), PyBytes_GET_SIZE(bytes.get())));
}

}  // namespace

void Plan::Checkpoint::Restore(bool only_modes) const {
  TakenError error;
  const auto restore = [](const Ref& state, const char* method) {
    if (state && !Ref::Steal(PyObject_CallMethod(state.get(), method, nullptr)))
      PyErr_WriteUnraisable(state.get());
  };
  if (!only_modes) {
    for (const Ref* part : parts | std::views::reverse) restore(*part, "__call__");
    for (const std::function<void()>& restore_gradient : gradients) restore_gradient();
  }
  restore(saved, only_modes ? "restore_modes" : "restore");
  error.PutBack();
}

Plan::Plan(const Message& plan)
    : slot_count_(plan.Int("slot_count")),
      input_count_(plan.Index("input_count", slot_count_ + 1)),
      op_count_(plan.Int("op_count")),
      native_op_count_(plan.Int("native_op_count")),
      can_race_(plan.Bool("can_race")),
      outputs_(plan.Indexes("outputs", slot_count_)),
      symbols_(plan.Indexes("symbols", input_count_)),
      fixed_sizes_(plan.Ints("fixed_sizes")),
      rewritten_(plan.Indexes("rewritten", input_count_)),
      saved_inputs_(plan.Child("undo").Indexes("inputs", input_count_)),
      toggled_inputs_(plan.Child("undo").Indexes("toggled", input_count_)),
      saved_holders_(plan.Child("undo").Indexes("holders", input_count_)),
      saved_parts_(plan.Child("undo").Indexes("parts", slot_count_)),
      saves_random_state_(plan.Child("undo").Bool("random_state")),
      saves_grad_mode_(plan.Child("undo").Bool("grad_mode")),
      saves_amp_(plan.Child("undo").Bool("amp")),
      expressions_(plan, input_count_, slot_count_),
      input_spans_(plan.Children("input_spans"), input_count_),
      appends_(plan.Children("appends"), input_count_, slot_count_) {
  const std::shared_ptr<const SharedObject> kernels = LoadKernels(plan);
  const std::string backend = native_op_count_ > 0 ? "native plan" : "replay plan";
  std::optional<size_t> latest_region;
  for (const Message& step : plan.Children("steps")) {
    std::vector<size_t> released = step.Indexes("released", slot_count_);
    if (step.Has("region")) {
      steps_.push_back({Region(step.Child("region"), slot_count_, kernels), std::move(released),
                        step.Bool("commits"), Timer()});
      latest_region = steps_.size() - 1;
    } else if (step.Has("backward")) {
      if (!latest_region) throw std::runtime_error("a backward comes before any region");
      const auto& region = std::get<Region>(steps_[*latest_region].action);
      steps_.push_back({Backward(step.Child("backward"), slot_count_, region, encounters_),
                        std::move(released), step.Bool("commits"), Timer()});
    } else if (step.Has("tie")) {
      steps_.push_back({Tie(step.Child("tie"), slot_count_), std::move(released),
                        step.Bool("commits"), Timer()});
    } else if (step.Has("choice")) {
      const Message choice = step.Child("choice");
      steps_.push_back(
          {Choice{choice.Index("first_expression", expressions_.size() + 1),
                  choice.Index("last_expression", expressions_.size() + 1),
                  choice.Ints("conditions"), choice.Index("compiled_steps", SIZE_MAX),
                  choice.Index("replayed_steps", SIZE_MAX), choice.Int("native_op_count")},
           std::move(released), false, Timer()});
    } else if (step.Has("random_floats")) {
      steps_.push_back({RandomFloats(step.Child("random_floats"), slot_count_), std::move(released),
                        step.Bool("commits"), Timer(backend, "random floats")});
    } else if (step.Has("view")) {
      steps_.push_back({View(step.Child("view"), slot_count_), std::move(released), false,
                        Timer(backend, "view")});
    } else if (step.Has("dropout_mask")) {
      steps_.push_back({DropoutMask(step.Child("dropout_mask"), slot_count_), std::move(released),
                        step.Bool("commits"), Timer(backend, "dropout mask")});
    } else {
      const Message call = step.Child("call");
      steps_.push_back({LeafCall(call, slot_count_), std::move(released), step.Bool("commits"),
                        Timer(backend, call.Text("callee"))});
    }
  }
}

Plan::Checkpoint Plan::TakeCheckpoint(std::span<PyObject* const> inputs) const {
  Checkpoint checkpoint;
  // With no shim a graph only clears gradients, which the interpreter can do again.
  for (const size_t holder : saved_holders_) {
    if (HasShim()) checkpoint.gradients.push_back(TheShim().gradients().Save(inputs[holder]));
  }
  const bool saves_modes = saves_random_state_ || saves_grad_mode_ || saves_amp_;
  if (saved_inputs_.empty() && toggled_inputs_.empty() && !saves_modes) return checkpoint;
  const auto inputs_at = [&](const std::vector<size_t>& indices) {
    return ListOf(indices.size(), [&](size_t i) { return Py_NewRef(inputs[indices[i]]); });
  };
  checkpoint.saved =
      CallBack("Checkpoint", inputs_at(saved_inputs_).get(), inputs_at(toggled_inputs_).get(),
               saves_random_state_ ? Py_True : Py_False, saves_amp_ ? Py_True : Py_False);
  return checkpoint;
}

std::optional<Numbers> Plan::Admit(std::span<PyObject* const> inputs) const {
  if (inputs.size() != input_count_) {
    Raise(PyExc_TypeError, "the graph takes " + std::to_string(input_count_) + " inputs, not " +
                               std::to_string(inputs.size()));
  }
  appends_.SettleOthers(inputs);
  std::optional<Numbers> numbers = appends_.Evaluate(expressions_, inputs);
  if (numbers && !input_spans_.AreApart(inputs, *numbers)) return std::nullopt;
  return numbers;
}

std::vector<int64_t> Plan::SizesOf(std::span<PyObject* const> inputs) const {
  if (inputs.size() != input_count_) return {};
  std::vector<int64_t> sizes;
  sizes.reserve(symbols_.size());
  for (const size_t symbol : symbols_) {
    int overflow = 0;
    if (!PyLong_Check(inputs[symbol])) return {};
    sizes.push_back(PyLong_AsLongLongAndOverflow(inputs[symbol], &overflow));
    if (overflow != 0) return {};
  }
  return sizes;
}

bool Plan::has_backward() const {
  return std::ranges::any_of(
      steps_, [](const Step& step) { return std::holds_alternative<Backward>(step.action); });
}

Plan::Outcome Plan::Run(std::span<PyObject* const> inputs, const Numbers& numbers, bool leaves_room,
                        std::vector<Ref>& outputs, int64_t& native_op_count) const {
  native_op_count = native_op_count_;
  std::vector<Ref> slots(slot_count_);
  std::ranges::transform(inputs, slots.begin(), Ref::Borrow);
  for (const size_t input : rewritten_) NoteSilentWrite(inputs[input]);

  Checkpoint checkpoint;
  RegionCall latest_call;
  bool committed = false;
  bool has_numbers = true;  // Once a size expression has failed, later ones may rest on it.
  size_t steps_to_run = 0;  // Before the next that are passed over.
  size_t steps_to_pass = 0;
  try {
    checkpoint = TakeCheckpoint(inputs);
    for (const size_t slot : saved_parts_) checkpoint.parts.push_back(&slots[slot]);
    for (const Step& step : steps_) {
      if (steps_to_run > 0) {
        --steps_to_run;
      } else if (steps_to_pass > 0) {
        --steps_to_pass;
        for (const size_t slot : step.released) slots[slot] = Ref();
        continue;
      }
      if (PyErr_CheckSignals() < 0) throw PythonError();
      const Timer::Lap lap(step.timer);
      if (const auto* call = std::get_if<LeafCall>(&step.action)) {
        call->Run(slots);
      } else if (const auto* mask = std::get_if<DropoutMask>(&step.action)) {
        mask->Run(slots, numbers);
      } else if (const auto* floats = std::get_if<RandomFloats>(&step.action)) {
        floats->Run(slots, numbers);
      } else if (const auto* view = std::get_if<View>(&step.action)) {
        view->Run(slots, numbers);
      } else if (const auto* region = std::get_if<Region>(&step.action)) {
        const Booking booking(region->part());
        latest_call = region->Run(slots, numbers);
        committed = committed || step.commits;
        region->Finish(slots);
      } else if (const auto* tie = std::get_if<Tie>(&step.action)) {
        tie->Record(slots);
      } else if (const auto* choice = std::get_if<Choice>(&step.action)) {
        has_numbers =
            has_numbers && expressions_.EvaluateLate(choice->first_expression,
                                                     choice->last_expression, slots, numbers);
        const bool serves =
            has_numbers && std::ranges::none_of(choice->conditions,
                                                [&](Number each) { return numbers[each] < 0; });
        steps_to_run = serves ? choice->compiled_steps : 0;
        steps_to_pass = serves ? choice->replayed_steps : choice->compiled_steps;
        if (!serves) native_op_count -= choice->native_op_count;
      } else {
        std::get<Backward>(step.action).Record(slots, latest_call);
      }
      committed = committed || step.commits;
      for (const size_t slot : step.released) slots[slot] = Ref();
    }
    appends_.Run(slots, leaves_room);
  } catch (const PythonError&) {
    const bool undoes = !committed && IsPlainFailure();
    // An interrupt drops the script's effects too. Even after a commit, eager would leave its
    // `no_grad` blocks.
    checkpoint.Restore(/*only_modes=*/committed);
    if (!undoes) throw;
    PyErr_Clear();
    return Outcome::kRaised;
  } catch (const std::bad_alloc&) {
    checkpoint.Restore(/*only_modes=*/committed);
    if (committed) throw;
    return Outcome::kRaised;
  } catch (const std::runtime_error& fault) {
    checkpoint.Restore(/*only_modes=*/committed);
    CallBack("report_fault", Ref::Checked(PyUnicode_FromString(fault.what())).get());
    if (committed) throw;
    return Outcome::kFaulty;
  }
  for (const size_t slot : outputs_) outputs.push_back(Ref::Borrow(SlotAt(slots, slot)));
  return Outcome::kDone;
}

}  // namespace sotd::native

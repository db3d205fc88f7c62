#include "client_py/native/plan/python_backward.h"

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "client_py/native/gil.h"
#include "client_py/native/plan/callbacks.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

thread_local int backward_depth = 0;

class InBackward {
 public:
  InBackward() { ++backward_depth; }
  InBackward(const InBackward&) = delete;
  InBackward& operator=(const InBackward&) = delete;
  ~InBackward() { --backward_depth; }
};

// Paddle's engine runs, and frees its nodes, without the GIL.
class GilHold {
 public:
  GilHold() : state_(PyGILState_Ensure()) {}
  GilHold(const GilHold&) = delete;
  GilHold& operator=(const GilHold&) = delete;
  ~GilHold() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// A compiled forward ran under no hooks, so the ops that stand for it must meet none.
class HooksPause {
 public:
  HooksPause() { TheShim().EnableSavedTensorHooks(false); }
  HooksPause(const HooksPause&) = delete;
  HooksPause& operator=(const HooksPause&) = delete;
  ~HooksPause() { TheShim().EnableSavedTensorHooks(true); }
};

std::vector<shim::TensorObject> CheckedTensors(const std::vector<Ref>& objects) {
  std::vector<shim::TensorObject> tensors;
  for (const Ref& object : objects) {
    if (!TheShim().IsTensor(object.get())) Raise(PyExc_TypeError, "a backward takes only tensors");
    tensors.push_back(object.get());
  }
  return tensors;
}

// No Python exception can pass through Paddle's engine.
[[noreturn]] void RethrowForPaddle() {
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0) PyErr_SetInterrupt();
  std::array<PyObject*, 3> error{};
  PyErr_Fetch(error.data(), &error[1], &error[2]);
  PyErr_NormalizeException(error.data(), &error[1], &error[2]);
  const Ref text = Ref::Steal(PyObject_ASCII(error[1]));
  for (PyObject* part : error) Py_XDECREF(part);
  PyErr_Clear();
  throw std::runtime_error(text ? PyUnicode_AsUTF8(text.get()) : "a recomputation failed");
}

class PythonBackward final : public shim::Backward {
 public:
  PythonBackward(PyObject* prepare, PyObject* report, size_t input_count)
      : prepare_(Py_NewRef(prepare)), report_(Py_NewRef(report)), input_count_(input_count) {}
  PythonBackward(const PythonBackward&) = delete;
  PythonBackward& operator=(const PythonBackward&) = delete;
  ~PythonBackward() override {
    if (Py_IsInitialized() == 0) return;
    const GilHold hold;
    Py_DECREF(prepare_);
    Py_DECREF(report_);
  }

  void Run(shim::BackwardCall& call) const override {
    // Some of eager's kernels give other gradients when they are asked for only some.
    bool is_plain = !call.CreatesGraph();
    for (size_t i = 0; i < input_count_; ++i) is_plain = is_plain && call.IsWanted(i);
    try {
      Attempt(call, is_plain);
    } catch (const std::exception& error) {
      if (!is_plain) throw;
      Attempt(call, /*is_plain=*/false);  // If the data was at fault, this throws too.
      DifferentiateInPython(call, [&] {
        const Ref text = Ref::Checked(PyBytes_FromString(error.what()));
        return Call(report_, std::array{text.get()});
      });
    }
  }

 private:
  void Attempt(shim::BackwardCall& call, bool is_plain) const {
    DifferentiateInPaddle(call, input_count_, [&](PyObject* sources) {
      return Call(prepare_, std::array{sources, is_plain ? Py_True : Py_False});
    });
  }

  PyObject* prepare_;
  PyObject* report_;
  size_t input_count_;
};

}  // namespace

bool IsInBackward() { return backward_depth > 0; }

bool DifferentiateInPython(shim::BackwardCall& call, const std::function<Ref()>& differentiate) {
  const GilHold hold;
  const InBackward in_backward;
  try {
    const Ref answer = differentiate();
    if (answer.get() == Py_None) return false;
    const std::vector<Ref> gradients = Items(answer.get());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].get() != Py_None) call.SetGradient(i, CheckedTensors({gradients[i]})[0]);
    }
    return true;
  } catch (const PythonError&) {
    RethrowForPaddle();
  }
}

void DifferentiateInPaddle(shim::BackwardCall& call, size_t input_count,
                           const std::function<Ref(PyObject* sources)>& prepare) {
  const GilHold hold;
  const InBackward in_backward;
  try {
    const Ref sources = ListOf(input_count, [&](size_t i) { return call.NewSource(i); });
    const std::vector<Ref> pair = [&] {
      const HooksPause pause;
      return Items(prepare(sources.get()).get());
    }();
    const std::vector<Ref> outputs = Items(pair.at(0).get());
    const std::vector<Ref> inputs = Items(pair.at(1).get());
    const std::array tensors = {CheckedTensors(outputs), CheckedTensors(inputs)};
    const GilRelease release;
    call.Differentiate(tensors[0], tensors[1]);
  } catch (const PythonError&) {
    RethrowForPaddle();
  }
}

PyObject* RecordPythonBackward(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] {
    std::array<PyObject*, 4> given{};
    if (PyArg_ParseTuple(arguments, "OOOO", given.data(), &given[1], &given[2], &given[3]) == 0) {
      throw PythonError();
    }
    if (!HasShim()) Raise(PyExc_RuntimeError, "there is no shim to record a backward");
    const std::vector<Ref> inputs = Items(given[0]);
    const std::vector<Ref> outputs = Items(given[1]);
    TheShim().Record(CheckedTensors(inputs), CheckedTensors(outputs), {}, /*remembers=*/false,
                     std::make_unique<PythonBackward>(given[2], given[3], inputs.size()));
    return Ref::Borrow(Py_None);
  });
}

}  // namespace sotd::native

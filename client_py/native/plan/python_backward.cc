#include "client_py/native/plan/python_backward.h"

#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "client_py/native/gil.h"
#include "client_py/native/plan/callbacks.h"
#include "client_py/native/plan/flags.h"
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

// Holds a lock of Python's. It needs the GIL at both ends.
class LockHold {
 public:
  explicit LockHold(PyObject* lock) : release_(Attribute(lock, "release")) {
    Ref::Checked(PyObject_CallMethod(lock, "acquire", nullptr));
  }
  LockHold(const LockHold&) = delete;
  LockHold& operator=(const LockHold&) = delete;
  ~LockHold() { Py_XDECREF(PyObject_CallNoArgs(release_.get())); }

 private:
  Ref release_;
};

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
      : prepare_(Ref::Borrow(prepare)), report_(Ref::Borrow(report)), input_count_(input_count) {}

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
        return Call(report_.get(), std::array{text.get()});
      });
    }
  }

 private:
  void Attempt(shim::BackwardCall& call, bool is_plain) const {
    DifferentiateInPaddle(call, input_count_, [&](PyObject* sources) {
      return Call(prepare_.get(), std::array{sources, is_plain ? Py_True : Py_False});
    });
  }

  NodeRef prepare_;
  NodeRef report_;
  size_t input_count_;
};

}  // namespace

NodeRef::~NodeRef() {
  if (Py_IsInitialized() == 0) return;
  const GilHold hold;
  Py_DECREF(object_);
}

bool IsInBackward() { return backward_depth > 0; }

bool RunsOpsPlainly() {
  return !AreKernelsWatched() && !TheShim().HasSavedTensorHooks() && !TheShim().MixesPrecision();
}

Ref WantedBy(const shim::BackwardCall& call, size_t input_count) {
  return ListOf(input_count, [&](size_t i) { return PyBool_FromLong(call.IsWanted(i) ? 1 : 0); });
}

PyObject* NewKeptTuple(const shim::BackwardCall& call, size_t kept, void* original) {
  using enum shim::BackwardCall::Change;
  const shim::BackwardCall::Change change = call.ChangeOf(kept);
  return Py_BuildValue("NOON", call.NewKept(kept), change == kWritten ? Py_True : Py_False,
                       change == kNone ? Py_False : Py_True, original);
}

bool DifferentiateInPython(shim::BackwardCall& call, const std::function<Ref()>& differentiate) {
  const GilHold hold;
  const InBackward in_backward;
  try {
    const Ref answer = differentiate();
    if (answer.get() == Py_None) return false;
    const std::vector<shim::TensorObject> gradients = TensorsIn(answer.get(), /*allows_none=*/true);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i] != nullptr) call.SetGradient(i, gradients[i]);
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
    const std::vector<Ref> parts = [&] {
      const HooksPause pause;
      return Items(prepare(sources.get()).get());
    }();
    const std::array tensors = {TensorsIn(parts.at(0).get()), TensorsIn(parts.at(1).get())};
    std::optional<LockHold> turn;
    if (parts.size() > 2) turn.emplace(parts[2].get());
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
    const std::vector<shim::TensorObject> inputs = TensorsIn(given[0]);
    const std::vector<shim::TensorObject> outputs = TensorsIn(given[1]);
    TheShim().Record(inputs, outputs, {}, /*remembers=*/false,
                     std::make_unique<PythonBackward>(given[2], given[3], inputs.size()));
    return Ref::Borrow(Py_None);
  });
}

}  // namespace sotd::native

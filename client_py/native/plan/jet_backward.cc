#include "client_py/native/plan/jet_backward.h"

#include <array>
#include <memory>
#include <vector>

#include "client_py/native/ledger.h"
#include "client_py/native/plan/python_backward.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

class JetBackward final : public shim::Backward {
 public:
  struct Counts {
    size_t inputs;
    size_t outputs;
    size_t kept;
  };

  JetBackward(PyObject* jet, Counts counts) : jet_(Ref::Borrow(jet)), counts_(counts) {}

  void Run(shim::BackwardCall& call) const override {
    if (!DifferentiateInPython(call, [&] { return Serve(call); })) Rerun(call);
  }

 private:
  Ref Serve(shim::BackwardCall& call) const {
    bool serves = RunsOpsPlainly();
    for (size_t i = 0; i < counts_.kept; ++i)
      serves = serves && call.ChangeOf(i) == shim::BackwardCall::Change::kNone;
    if (!serves) return Ref::Borrow(Py_None);
    const Ref seeds = ListOf(counts_.outputs, [&](size_t i) {
      return call.IsGiven(i) ? call.NewOutputGradient(i) : Py_NewRef(Py_None);
    });
    const Ref wanted = WantedBy(call, counts_.inputs);
    const Ref results = ListOf(call.CreatesGraph() ? counts_.outputs : 0,
                               [&](size_t i) { return call.NewResult(i); });
    return Call(Attribute(jet_.get(), "serve").get(),
                std::array{seeds.get(), wanted.get(), results.get()});
  }

  void Rerun(shim::BackwardCall& call) const {
    const Booking booking(Part::kPaddle);
    DifferentiateInPaddle(call, 0, [&](PyObject* /*sources*/) {
      const Ref kept = ListOf(counts_.kept, [&](size_t i) {
        return NewKeptTuple(call, i, call.NewOriginal(i, /*is_source=*/true));
      });
      return Call(Attribute(jet_.get(), "rerun").get(), std::array{kept.get()});
    });
  }

  NodeRef jet_;
  Counts counts_;
};

}  // namespace

PyObject* RecordJetBackward(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] {
    std::array<PyObject*, 4> given{};
    if (PyArg_ParseTuple(arguments, "OOOO", given.data(), &given[1], &given[2], &given[3]) == 0)
      throw PythonError();
    const std::array lists = {TensorsIn(given[0]), TensorsIn(given[1]), TensorsIn(given[2])};
    const JetBackward::Counts counts = {lists[0].size(), lists[1].size(), lists[2].size()};
    TheShim().Record(lists[0], lists[1], lists[2], /*remembers=*/true,
                     std::make_unique<JetBackward>(given[3], counts));
    return Ref::Borrow(Py_None);
  });
}

}  // namespace sotd::native

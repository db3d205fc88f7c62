#include "client_py/native/plan/graph.h"

#include <structmember.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>

#include "client_py/native/ledger.h"
#include "client_py/native/plan/callbacks.h"
#include "client_py/native/plan/flags.h"
#include "client_py/native/plan/frozen.h"
#include "client_py/native/plan/gradients.h"
#include "client_py/native/plan/histories.h"
#include "client_py/native/plan/jet_backward.h"
#include "client_py/native/plan/plan.h"
#include "client_py/native/plan/python_backward.h"
#include "client_py/native/plan/race.h"
#include "client_py/native/plan/recurring_sizes.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {
namespace {

// The GIL guards these. A call copies the one that it uses, so a swap cannot disturb it.
struct GraphPlans {
  std::shared_ptr<const Plan> first;
  std::shared_ptr<const Plan> best;
  RecurringSizes recurring;  // Of `best`.
  std::optional<Race> race;  // Likewise.
  std::shared_ptr<Account> account = std::make_shared<Account>();

  void GoBackToFirst() {
    best = first;
    recurring = {};
  }
};

struct GraphObject {
  PyObject base;
  PyObject* weak_references;
  bool is_compiling;  // Its native plan is on the way.
  bool is_dormant;    // That was called off, and its next run must ask for it again.
  GraphPlans plans;
};

PyTypeObject* graph_type = nullptr;
int64_t captured_op_count = 0;
int64_t native_op_count = 0;

GraphPlans& PlansOf(PyObject* graph) { return reinterpret_cast<GraphObject*>(graph)->plans; }

std::shared_ptr<const Plan> LoadPlan(PyObject* message) {
  return std::make_shared<const Plan>(Message(Ref::Borrow(message)));
}

PyObject* NewGraph(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  return Guarded([&] {
    PyObject* message = nullptr;
    if (PyArg_ParseTuple(arguments, "O:Graph", &message) == 0) throw PythonError();
    const std::shared_ptr<const Plan> plan = LoadPlan(message);
    Ref graph = Ref::Checked(type->tp_alloc(type, 0));
    new (&PlansOf(graph.get())) GraphPlans{plan, plan};
    return graph;
  });
}

void DeleteGraph(PyObject* graph) {
  PyTypeObject* type = Py_TYPE(graph);
  PyObject_ClearWeakRefs(graph);
  std::destroy_at(&PlansOf(graph));
  type->tp_free(graph);
  Py_DECREF(type);
}

PyObject* UpgradeGraph(PyObject* graph, PyObject* arguments) {
  return Guarded([&] {
    PyObject* message = nullptr;
    int must_win = 0;
    if (PyArg_ParseTuple(arguments, "O|p", &message, &must_win) == 0) throw PythonError();
    std::shared_ptr<const Plan> plan = LoadPlan(message);
    if (!plan->HasSameSignature(*PlansOf(graph).first)) {
      Raise(PyExc_ValueError, "the plan is that of another graph");
    }
    if (plan->fixed_sizes().empty()) {
      PlansOf(graph).race = must_win != 0 && plan->can_race()
                                ? std::optional(Race(plan->has_backward()))
                                : std::nullopt;
      PlansOf(graph).best.swap(plan);
      PlansOf(graph).recurring = {};
    } else {
      PlansOf(graph).recurring.Add(std::move(plan));
    }
    return Ref::Borrow(Py_None);
  });
}

PyObject* RunGraphFromPython(PyObject* graph, PyObject* const* inputs, Py_ssize_t count) {
  return Guarded([&] {
    std::vector<Ref> outputs;
    if (!RunGraph(graph, {inputs, inputs + count}, outputs)) return Ref::Borrow(Py_None);
    Ref tuple = Ref::Checked(PyTuple_New(std::ssize(outputs)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      PyTuple_SET_ITEM(tuple.get(), i, outputs[i].release());
    }
    return tuple;
  });
}

template <int64_t (Plan::*count)() const>
PyObject* CountOfBestPlan(PyObject* graph, void* /*closure*/) {
  return PyLong_FromLongLong((*PlansOf(graph).best.*count)());
}

PyObject* SecondsOfGraph(PyObject* graph, void* /*closure*/) {
  return Guarded([&] { return PlansOf(graph).account->ToSeconds(); });
}

PyTypeObject* MakeGraphType() {
  static PyMethodDef methods[] = {
      FastMethod("run", RunGraphFromPython), {"upgrade", UpgradeGraph, METH_VARARGS}, {}};
  static PyGetSetDef properties[] = {{"op_count", CountOfBestPlan<&Plan::op_count>},
                                     {"native_op_count", CountOfBestPlan<&Plan::native_op_count>},
                                     {"seconds", SecondsOfGraph},
                                     {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(GraphObject, weak_references), READONLY},
      {"is_compiling", T_BOOL, offsetof(GraphObject, is_compiling)},
      {"is_dormant", T_BOOL, offsetof(GraphObject, is_dormant)},
      {}};
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewGraph)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(DeleteGraph)},
                                {Py_tp_methods, methods},
                                {Py_tp_getset, properties},
                                {Py_tp_members, members},
                                {}};
  static PyType_Spec spec = {"sotd._native.Graph", sizeof(GraphObject), 0, Py_TPFLAGS_DEFAULT,
                             slots};
  return reinterpret_cast<PyTypeObject*>(Ref::Checked(PyType_FromSpec(&spec)).release());
}

PyObject* OpCounts(PyObject* /*module*/, PyObject* /*unused*/) {
  return Py_BuildValue("LL", static_cast<long long>(captured_op_count),
                       static_cast<long long>(native_op_count));
}

PyObject* AppendsInPlace(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyLong_FromLongLong(CountOfAppendsInPlace());
}

PyObject* ReleaseMemory(PyObject* /*module*/, PyObject* /*unused*/) {
  ReleaseIdleBlocks();
  Py_RETURN_NONE;
}

PyObject* ResetOpCounts(PyObject* /*module*/, PyObject* /*unused*/) {
  captured_op_count = native_op_count = 0;
  Py_RETURN_NONE;
}

template <void (*function)(const char*)>
PyObject* CallWithPath(PyObject* /*module*/, PyObject* path) {
  return Guarded([&] {
    const char* text = PyBytes_AsString(path);
    if (text == nullptr) throw PythonError();
    function(text);
    return Ref::Borrow(Py_None);
  });
}

PyObject* AskWhetherWatched(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(static_cast<int>(AreKernelsWatched()));
}

// The bool that a tensor holds, if it is just one on the CPU. Otherwise the tensor.
PyObject* AsCondition(PyObject* /*module*/, PyObject* tensor) {
  if (!HasShim() || !TheShim().IsTensor(tensor)) return Py_NewRef(tensor);
  static const int bools = TheShim().DtypeNamed("bool");
  shim::Layout layout;
  void* data = nullptr;
  const bool is_plain =
      TheShim().ReadLayout(tensor, layout) && layout.dtype == bools &&
      std::count(layout.shape.begin(), layout.shape.begin() + layout.rank, 1) == layout.rank &&
      TheShim().ReadData(tensor, data);
  return is_plain ? PyBool_FromLong(*static_cast<uint8_t*>(data)) : Py_NewRef(tensor);
}

PyObject* OwnsItsShape(PyObject* /*module*/, PyObject* tensor) {
  const bool owns = HasShim() && TheShim().IsTensor(tensor) && TheShim().OwnsItsShape(tensor);
  return PyBool_FromLong(static_cast<int>(owns));
}

PyObject* IsBare(PyObject* /*module*/, PyObject* tensor) {
  const bool is_bare = HasShim() && TheShim().IsTensor(tensor) && TheShim().IsBare(tensor);
  return PyBool_FromLong(static_cast<int>(is_bare));
}

PyObject* MakeBare(PyObject* /*module*/, PyObject* tensor) {
  return Guarded([&] {
    if (HasShim()) TheShim().SetBare(TensorIn(tensor), true);
    return Ref::Borrow(Py_None);
  });
}

std::shared_ptr<const Plan> BestPlanFor(PyObject* graph, const RecurringSizes::Sizes& sizes) {
  GraphPlans& plans = PlansOf(graph);
  if (sizes.empty() || plans.best->needs_paddle()) return plans.best;
  auto [plan, deserves_plan] = plans.recurring.Count(sizes);
  if (deserves_plan) {
    const Ref list = ListOfNumbers(sizes);
    CallBack("fix_sizes", graph, list.get());
  }
  return plan ? std::move(plan) : plans.best;
}

void RecordLap(GraphPlans& plans, const Plan& plan, Race::Clock::time_point start) {
  if (!plans.race) return;  // Another thread has ended it.
  plans.race->Record(&plan == plans.first.get() ? Race::Runner::kReplay : Race::Runner::kCompiled,
                     start, Race::Clock::now());
  if (!plans.race->is_over()) return;
  if (plans.race->is_lost()) plans.GoBackToFirst();
  plans.race.reset();
}

}  // namespace

bool IsGraph(PyObject* object) { return Py_IS_TYPE(object, graph_type); }

bool RunGraph(PyObject* graph, std::span<PyObject* const> inputs, std::vector<Ref>& outputs,
              bool leaves_room) {
  const Ref keep_alive = Ref::Borrow(graph);
  GraphObject& self = *reinterpret_cast<GraphObject*>(graph);
  GraphPlans& plans = self.plans;
  if (self.is_dormant) CallBack("wake", graph);
  const RecurringSizes::Sizes sizes = plans.best->SizesOf(inputs);
  std::shared_ptr<const Plan> plan = BestPlanFor(graph, sizes);
  if (plan->needs_paddle() && plan->TakeWishForDerivatives()) {
    CallBack("expect_derivatives", graph);
    plan = plans.best;
  }
  // Hooks must see the tensors that eager saves, and a recomputation those that its forward saved.
  if (HasSavedTensorHooks() || AreKernelsWatched() || plan->needs_paddle()) plan = plans.first;
  const auto start = plans.race ? Race::Clock::now() : Race::Clock::time_point();
  std::optional<Numbers> numbers = plan->Admit(inputs);
  const bool is_racing =
      plans.race && plan != plans.first && numbers &&
      plans.race->IsOn(sizes, plans.account->Of(static_cast<size_t>(Part::kBackward)), start);
  if (!numbers || (is_racing && plans.race->next() == Race::Runner::kReplay)) {
    plan = plans.first;
    numbers = plan->Admit(inputs);
  }
  if (!numbers) return false;
  int64_t ran_natively = 0;
  const Booking booking(self.is_compiling ? Part::kCompiling : Part::kPaddle, plans.account);
  switch (plan->Run(inputs, *numbers, leaves_room, outputs, ran_natively)) {
    case Plan::Outcome::kDone:
      captured_op_count += plan->op_count();
      native_op_count += ran_natively;
      if (is_racing) RecordLap(plans, *plan, start);
      return true;
    case Plan::Outcome::kFaulty:
      plans.GoBackToFirst();
      return false;
    case Plan::Outcome::kRaised:
      break;
  }
  return false;
}

void AddPlans(PyObject* module) {
  static PyMethodDef functions[] = {{"op_counts", OpCounts, METH_NOARGS},
                                    {"reset_op_counts", ResetOpCounts, METH_NOARGS},
                                    {"appends_in_place", AppendsInPlace, METH_NOARGS},
                                    {"release_memory", ReleaseMemory, METH_NOARGS},
                                    {"load_shim", CallWithPath<LoadShim>, METH_O},
                                    {"find_flags", CallWithPath<FindFlags>, METH_O},
                                    {"are_kernels_watched", AskWhetherWatched, METH_NOARGS},
                                    {"as_condition", AsCondition, METH_O},
                                    {"owns_its_shape", OwnsItsShape, METH_O},
                                    {"is_bare", IsBare, METH_O},
                                    {"make_bare", MakeBare, METH_O},
                                    {"record_backward", RecordPythonBackward, METH_VARARGS},
                                    {"record_jet", RecordJetBackward, METH_VARARGS},
                                    {"notes_of", Backward::NotesOf, METH_O},
                                    {}};
  AddGradientQueries(module);
  AddHistoryQueries(module);
  AddFrozenWeights(module);
  graph_type = MakeGraphType();
  if (PyModule_AddType(module, graph_type) < 0 || PyModule_AddFunctions(module, functions) < 0) {
    throw PythonError();
  }
}

}  // namespace sotd::native

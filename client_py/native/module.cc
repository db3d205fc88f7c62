// The module `sotd._native`. Each folder adds its own types and functions.

#include "client_py/native/dispatch/dispatcher.h"
#include "client_py/native/facts/bindings.h"
#include "client_py/native/ledger.h"
#include "client_py/native/plan/graph.h"
#include "client_py/native/program/machine.h"
#include "client_py/native/python.h"

PyMODINIT_FUNC PyInit__native() {
  using sotd::native::Ref;
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "sotd._native", nullptr, -1};
  return sotd::native::Guarded([] {
    Ref module = Ref::Checked(PyModule_Create(&definition));
    sotd::native::AddMachineQueries(module.get());
    if (PyModule_AddStringConstant(module.get(), "VERSION", SOTD_VERSION) < 0)
      throw sotd::native::PythonError();
    sotd::native::AddLedger(module.get());
    sotd::native::AddPlans(module.get());
    sotd::native::AddFacts(module.get());
    sotd::native::AddDispatch(module.get());
    return module;
  });
}

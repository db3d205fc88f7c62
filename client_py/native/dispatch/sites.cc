#include "client_py/native/dispatch/sites.h"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <unordered_set>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/switches.h"

namespace sotd::native {
namespace {

constexpr size_t kFewestSitesToSweep = 64;

std::unordered_set<Sites*>& AllSites() {
  static auto* const all = new std::unordered_set<Sites*>;  // It must outlive them all.
  return *all;
}

bool IsStatelessLayer(PyObject* subject) {
  if (!IsLayer(subject)) return false;
  const Ref members = Ref::Checked(PyObject_GenericGetDict(subject, nullptr));
  return std::ranges::all_of(
      std::array{"_parameters", "_sub_layers", "_buffers"}, [&](const char* name) {
        PyObject* table = PyDict_GetItemString(members.get(), name);
        return table != nullptr && PyDict_Check(table) && PyDict_GET_SIZE(table) == 0;
      });
}

template <bool kAll>
PyObject* RemoveSites(PyObject* /*module*/, PyObject* /*unused*/) {
  return Guarded([] {
    std::vector<std::vector<Ref>> routes;
    for (Sites* sites : AllSites()) routes.push_back(sites->Remove(kAll));
    return Ref::Borrow(Py_None);
  });
}

}  // namespace

Sites::Sites() { AllSites().insert(this); }

Sites::~Sites() { AllSites().erase(this); }

bool Sites::Entry::IsAlive() const {
  return reinterpret_cast<PyWeakReference*>(owner.get())->wr_object != Py_None;
}

Sites::Entry* Sites::Find(PyObject* owner) {
  const auto found = entries_.find(owner);
  return found != entries_.end() && found->second.IsAlive() ? &found->second : nullptr;
}

void Sites::Add(PyObject* owner, bool is_shared) {
  if (entries_.size() >= sweep_at_) Remove(/*all=*/false);
  Entry entry = {Ref::Checked(PyWeakref_NewRef(owner, nullptr)), is_shared, {}};
  std::swap(entries_[owner], entry);
}

Site* Sites::Of(PyObject* subject) {
  if (Py_TYPE(subject)->tp_weaklistoffset == 0) return nullptr;
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(subject));
  Entry* own = Find(subject);
  if (own == nullptr) {
    Add(subject, IsStatelessLayer(subject));
  } else if (!own->is_shared) {
    return &own->site;
  } else if (Entry* of_class = Find(type)) {
    return &of_class->site;
  } else {
    Add(type, false);
  }
  return Of(subject);
}

int Sites::Traverse(visitproc visit, void* state) const {
  for (const auto& [owner, entry] : entries_) {
    if (const int stop = entry.site.route ? visit(entry.site.route.get(), state) : 0) return stop;
  }
  return 0;
}

std::vector<Ref> Sites::Remove(bool all) {
  std::vector<Ref> routes;
  for (auto at = entries_.begin(); at != entries_.end();) {
    const auto here = at++;
    if (all || !here->second.IsAlive()) {
      routes.push_back(std::move(entries_.extract(here).mapped().site.route));
    }
  }
  sweep_at_ = std::max(kFewestSitesToSweep, 2 * entries_.size());
  return routes;
}

void AddSites(PyObject* module) {
  constexpr Py_ssize_t kStart = sizeof(PyObject);  // Of the Route in its box.
  static PyMemberDef members[] = {{"captured", T_OBJECT, kStart + offsetof(Route, captured)},
                                  {"calls", T_LONGLONG, kStart + offsetof(Route, calls), READONLY},
                                  {"untimed", T_LONGLONG, kStart + offsetof(Route, untimed)},
                                  {"is_dropped", T_BOOL, kStart + offsetof(Route, is_dropped)},
                                  {}};
  static PyMethodDef functions[] = {{"sweep_sites", RemoveSites<false>, METH_NOARGS},
                                    {"forget_sites", RemoveSites<true>, METH_NOARGS},
                                    {}};
  Boxed<Route>::AddType(module, "sotd._native.Route", {{Py_tp_members, members}});
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

#include "client_py/native/dispatch/sites.h"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <unordered_map>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/switches.h"

namespace sotd::native {
namespace {

constexpr size_t kFewestSitesToSweep = 64;

// Its owner is a subject, or a subject's class.
struct SiteKey {
  const PyObject* function;
  const PyObject* owner;

  bool operator==(const SiteKey&) const = default;
};

struct SiteKeyHash {
  size_t operator()(const SiteKey& key) const noexcept {
    return reinterpret_cast<uintptr_t>(key.function) ^ reinterpret_cast<uintptr_t>(key.owner);
  }
};

struct SiteEntry {
  bool IsAlive() const {
    return reinterpret_cast<PyWeakReference*>(owner.get())->wr_object != Py_None;
  }

  Ref owner;  // Weakly, and with no callback, which a graph would take for a finalizer.
  bool is_shared = false;  // Of a class: its site is that of all its instances.
  Site site;
};

class SiteTable {
 public:
  SiteEntry* Find(PyObject* function, PyObject* owner) {
    const auto found = entries_.find({function, owner});
    return found != entries_.end() && found->second.IsAlive() ? &found->second : nullptr;
  }

  // Whatever may run Python code, as freeing a route does, happens while the table is whole.
  void Add(PyObject* function, PyObject* owner, bool is_shared) {
    if (entries_.size() >= sweep_at_) Sweep();
    SiteEntry entry = {Ref::Checked(PyWeakref_NewRef(owner, nullptr)), is_shared, {}};
    std::swap(entries_[{function, owner}], entry);
  }

  void Sweep() {
    std::vector<SiteEntry> dead;
    for (auto at = entries_.begin(); at != entries_.end();) {
      const auto here = at++;
      if (!here->second.IsAlive()) dead.push_back(std::move(entries_.extract(here).mapped()));
    }
    sweep_at_ = std::max(kFewestSitesToSweep, 2 * entries_.size());
  }

  void Clear() { const auto old = std::exchange(entries_, {}); }

 private:
  std::unordered_map<SiteKey, SiteEntry, SiteKeyHash> entries_;
  size_t sweep_at_ = kFewestSitesToSweep;
};

SiteTable& TheSites() {
  static auto* const table = new SiteTable;  // Never freed, since Python is gone by then.
  return *table;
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

PyObject* SweepSites(PyObject* /*module*/, PyObject* /*unused*/) {
  TheSites().Sweep();
  Py_RETURN_NONE;
}

PyObject* ForgetSites(PyObject* /*module*/, PyObject* /*unused*/) {
  TheSites().Clear();
  Py_RETURN_NONE;
}

}  // namespace

Site* SiteOf(PyObject* function, PyObject* subject) {
  if (Py_TYPE(subject)->tp_weaklistoffset == 0) return nullptr;
  SiteTable& sites = TheSites();
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(subject));
  SiteEntry* of_class = sites.Find(function, type);
  if (of_class == nullptr) {
    sites.Add(function, type, IsStatelessLayer(subject));
  } else if (of_class->is_shared) {
    return &of_class->site;
  } else if (SiteEntry* own = sites.Find(function, subject)) {
    return &own->site;
  } else {
    sites.Add(function, subject, false);
  }
  return SiteOf(function, subject);
}

void AddSites(PyObject* module) {
  constexpr Py_ssize_t kStart = sizeof(PyObject);  // Of the Route in its box.
  static PyMemberDef members[] = {{"captured", T_OBJECT, kStart + offsetof(Route, captured)},
                                  {"calls", T_LONGLONG, kStart + offsetof(Route, calls), READONLY},
                                  {"untimed", T_LONGLONG, kStart + offsetof(Route, untimed)},
                                  {"is_dropped", T_BOOL, kStart + offsetof(Route, is_dropped)},
                                  {}};
  static PyMethodDef functions[] = {
      {"sweep_sites", SweepSites, METH_NOARGS}, {"forget_sites", ForgetSites, METH_NOARGS}, {}};
  Boxed<Route>::AddType(module, "sotd._native.Route", {{Py_tp_members, members}});
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

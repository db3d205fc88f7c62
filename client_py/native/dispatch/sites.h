#pragma once

// What interceptors know of the calls that they have seen. It is kept apart from the user's
// objects, and keeps none of them alive. All of it needs the GIL.

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// `sotd._native.Route`: where the calls of a site go. A subclass steers it, and hears of each timed
// call through its method `note(seconds)`, and of a few through `look_for_loop(arguments)`.
struct Route {
  explicit Route(Objects /*arguments*/) {}

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(captured);
  }

  Ref captured;             // Takes the calls. While it is unset or None, they run plainly.
  int64_t calls = 0;        // That it has taken.
  int64_t untimed = 0;      // Calls to let pass before the next timed one.
  bool is_dropped = false;  // The calls run plainly for good, and enclose nothing.
};

// One method of one Layer or optimizer. Layers that hold no state are often made for a single call,
// so those of one class share a site.
struct Site {
  Ref route;  // From the call on that shows it to repeat.
  bool was_called = false;
  uint64_t outermost_calls = 0;
  uint64_t enclosing_call = 0;  // The watched call that it was last called in,
  int64_t enclosed_calls = 0;   // and how often.
};

// The sites of one method.
class Sites {
 public:
  Sites();
  Sites(const Sites&) = delete;
  Sites& operator=(const Sites&) = delete;
  ~Sites();

  // Null if `subject` takes no weak reference. It is valid until Python code next runs.
  Site* Of(PyObject* subject);
  // For the garbage collector: a route holds the method, which may hold its class.
  int Traverse(visitproc visit, void* state) const;
  // Removes the sites whose subjects are gone, or all, and gives their routes. Freeing one may run
  // Python code, which must find the table whole.
  std::vector<Ref> Remove(bool all);

 private:
  struct Entry {
    bool IsAlive() const;

    Ref owner;  // Weakly, and with no callback, which a graph would take for a finalizer.
    bool is_shared = false;  // Its calls count as those of its class.
    Site site;
  };

  Entry* Find(PyObject* owner);
  void Add(PyObject* owner, bool is_shared);

  std::unordered_map<const PyObject*, Entry> entries_;  // By a subject, or a subject's class.
  size_t sweep_at_ = 0;
};

void AddSites(PyObject* module);

}  // namespace sotd::native

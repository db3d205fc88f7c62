#include "client_py/native/facts/handles.h"

#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client_py/native/boxed.h"
#include "client_py/native/facts/reads.h"

namespace sotd::native {
namespace {

bool IsContainer(PyObject* value) {
  return PyDict_Check(value) || PyTuple_Check(value) || PyList_Check(value) ||
         PyAnySet_Check(value);
}

class Handles {
 public:
  // Handles(missing, meet). `meet` is called with each new object that could be a constant.
  explicit Handles(Objects arguments) {
    if (arguments.size() != 2) Raise(PyExc_TypeError, "Handles() takes 2 arguments");
    missing_ = Ref::Borrow(arguments[0]);
    meet_ = Ref::Borrow(arguments[1]);
  }

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(missing_);
    visit(meet_);
    for (Ref& object : objects_) visit(object);
  }

  // of(value)
  Ref Of(Objects arguments) { return Ref::Checked(PyLong_FromLongLong(HandleOf(arguments[0]))); }

  // of_each(values)
  Ref OfEach(Objects arguments) {
    std::vector<int64_t> handles;
    for (const Ref& value : Items(arguments[0])) handles.push_back(HandleOf(value.get()));
    return ListOfNumbers(handles);
  }

  // object_at(handle)
  Ref ObjectAt(Objects arguments) {
    const int64_t handle = AsInt(arguments[0]);
    if (handle < 1 || handle > std::ssize(objects_)) Raise(PyExc_IndexError, "no such handle");
    return objects_[handle - 1];
  }

  Ref Count(Objects /*arguments*/) { return Ref::Checked(PyLong_FromSize_t(objects_.size())); }

  // link(owner, how, result, second = missing)
  Ref Link(Objects arguments) {
    AddEdge(arguments[0], AsInt(arguments[1]), arguments[2],
            arguments.size() > 3 ? arguments[3] : missing_.get());
    return Ref::Borrow(Py_None);
  }

  // follow(how, owner, second = missing) reads, links, and returns the result.
  Ref FollowAndLink(Objects arguments) {
    const int64_t how = AsInt(arguments[0]);
    const Objects operands = arguments.subspan(1);
    const Ref found = Follow(CheckedRead(how, operands.size()), operands, Py_None);
    const Ref result = found ? found : missing_;
    AddEdge(operands[0], how, result.get(), operands.size() > 1 ? operands[1] : missing_.get());
    return result;
  }

  // take() gives the types and the edges that are new since its last call.
  Ref Take(Objects /*arguments*/) {
    const Ref types = ListOfNumbers(std::exchange(types_, {}));
    const Ref edges = ListOfNumbers(std::exchange(edges_, {}));
    return TupleOf(std::array{types.get(), edges.get()});
  }

 private:
  int64_t HandleOf(PyObject* value) {
    if (value == missing_.get()) return 0;
    const auto [entry, is_new] = handles_.try_emplace(value, std::ssize(objects_) + 1);
    const int64_t handle = entry->second;
    if (!is_new) return handle;
    objects_.push_back(Ref::Borrow(value));
    const size_t place = types_.size();
    types_.push_back(0);
    const int64_t type = HandleOf(reinterpret_cast<PyObject*>(Py_TYPE(value)));
    types_.at(place) = type;
    if (!IsContainer(value)) Call(meet_.get(), std::array{value});
    return handle;
  }

  void AddEdge(PyObject* owner, int64_t how, PyObject* result, PyObject* second) {
    const std::array edge = {HandleOf(owner), how, HandleOf(second), HandleOf(result)};
    edges_.insert(edges_.end(), edge.begin(), edge.end());
  }

  Ref missing_;
  Ref meet_;
  std::vector<Ref> objects_;
  std::unordered_map<PyObject*, int64_t> handles_;
  std::vector<int64_t> types_;
  std::vector<int64_t> edges_;
};

template <Ref (Handles::*kMember)(Objects), Py_ssize_t kLeastArguments>
PyMethodDef MethodOfHandles(const char* name) {
  const auto call = +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return Guarded([&] {
      if (count < kLeastArguments) Raise(PyExc_TypeError, "too few arguments");
      return (Boxed<Handles>::Of(self).*kMember)(Objects(arguments, count));
    });
  };
  return FastMethod(name, call);
}

}  // namespace

void AddHandles(PyObject* module) {
  static PyMethodDef methods[] = {MethodOfHandles<&Handles::Of, 1>("of"),
                                  MethodOfHandles<&Handles::OfEach, 1>("of_each"),
                                  MethodOfHandles<&Handles::ObjectAt, 1>("object_at"),
                                  MethodOfHandles<&Handles::Count, 0>("count"),
                                  MethodOfHandles<&Handles::Link, 3>("link"),
                                  MethodOfHandles<&Handles::FollowAndLink, 2>("follow"),
                                  MethodOfHandles<&Handles::Take, 0>("take"),
                                  {}};
  Boxed<Handles>::AddType(module, "sotd._native.Handles", {{Py_tp_methods, methods}});
}

}  // namespace sotd::native

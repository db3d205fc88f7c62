#include "client_py/native/dispatch/loops.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "client_py/native/boxed.h"

namespace sotd::native {
namespace {

// `Loop(iterator)` marks an iterator that a script made, and so one that no other thread can be
// advancing.
struct Loop {
  explicit Loop(Objects arguments) {
    if (arguments.size() != 1 || PyIter_Check(arguments[0]) == 0)
      Raise(PyExc_TypeError, "Loop() takes an iterator");
    iterator = Ref::Borrow(arguments[0]);
  }

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(iterator);
  }

  Ref iterator;
};

PyObject* IteratorOf(PyObject* loop) { return Boxed<Loop>::Checked(loop).iterator.get(); }
PyObject* NextOfLoop(PyObject* loop) {
  return Py_TYPE(IteratorOf(loop))->tp_iternext(IteratorOf(loop));
}

// As `pickle` sees it: a callable, its arguments, and perhaps a state.
Ref Reduced(PyObject* iterator) {
  static PyObject* const name = PyUnicode_InternFromString("__reduce__");
  return Ref::Checked(PyObject_CallMethodNoArgs(iterator, name));
}

Objects ArgumentsIn(const Ref& reduced) { return ItemsOfTuple(ItemsOfTuple(reduced.get())[1]); }

void SetState(PyObject* iterator, PyObject* state) {
  static PyObject* const name = PyUnicode_InternFromString("__setstate__");
  Ref::Checked(PyObject_CallMethodOneArg(iterator, name, state));
}

bool IsOverTable(const PyTypeObject* type) {
  return type == &PyDictIterKey_Type || type == &PyDictIterValue_Type ||
         type == &PyDictIterItem_Type || type == &PyODictIter_Type;
}

bool IsOverSequence(const PyTypeObject* type) {
  return type == &PyListIter_Type || type == &PyListRevIter_Type || type == &PyTupleIter_Type ||
         type == &PyRangeIter_Type;
}

// How many of the arguments that made it are iterators.
size_t InnerCount(const PyTypeObject* type, Objects arguments) {
  return type == &PyZip_Type ? arguments.size() : type == &PyEnum_Type ? 1 : 0;
}

// All that can change while a loop goes on.
struct Parts {
  // False if advancing the iterator could run the user's code.
  bool Add(PyObject* iterator) {
    const PyTypeObject* type = Py_TYPE(iterator);
    iterators.push_back(iterator);
    if (type == &PyZip_Type || type == &PyEnum_Type) {
      const Ref reduced = Reduced(iterator);
      const Objects arguments = ArgumentsIn(reduced);
      return std::ranges::all_of(arguments.first(InnerCount(type, arguments)),
                                 [&](PyObject* inner) { return Add(inner); });
    }
    if (IsOverTable(type)) return type->tp_traverse(iterator, AddTable, this) == 0;
    return IsOverSequence(type) &&
           (type->tp_traverse == nullptr || type->tp_traverse(iterator, AddSequence, this) == 0);
  }

  static int AddTable(PyObject* part, void* self) {
    if (PyDict_Check(part)) static_cast<Parts*>(self)->containers.push_back(part);
    return 0;
  }

  static int AddSequence(PyObject* part, void* self) {
    if (PyList_CheckExact(part)) static_cast<Parts*>(self)->containers.push_back(part);
    return PyList_CheckExact(part) || PyTuple_CheckExact(part) ? 0 : 1;
  }

  std::vector<PyObject*> iterators;
  std::vector<PyObject*> containers;
};

// An iterator over a container is some numbers, and the references that it shows to the collector.
// CPython copies it in this way too, but only to list all the items that are left. A type
// with a reference that its `tp_traverse` leaves out must not come here.
Ref Clone(PyObject* iterator) {
  PyTypeObject* type = Py_TYPE(iterator);
  Ref copy = Ref::Checked(PyType_GenericAlloc(type, 0));
  std::memcpy(copy.get() + 1, iterator + 1, type->tp_basicsize - sizeof(PyObject));
  const auto hold = [](PyObject* part, void* /*unused*/) {
    Py_INCREF(part);
    return 0;
  };
  if (type->tp_traverse != nullptr) type->tp_traverse(copy.get(), hold, nullptr);
  return copy;
}

// Of an iterator that Parts accepts.
Ref CopyOf(PyObject* iterator) {
  if (IsOverTable(Py_TYPE(iterator)) || IsOverSequence(Py_TYPE(iterator))) return Clone(iterator);
  const Ref reduced = Reduced(iterator);
  const Objects recipe = ItemsOfTuple(reduced.get());
  const Objects given = ArgumentsIn(reduced);
  std::vector<PyObject*> arguments(given.begin(), given.end());
  std::vector<Ref> inners(InnerCount(Py_TYPE(iterator), given));
  for (size_t i = 0; i < inners.size(); ++i) arguments[i] = (inners[i] = CopyOf(given[i])).get();
  Ref copy = Call(recipe[0], arguments);
  if (recipe.size() > 2 && recipe[2] != Py_None) SetState(copy.get(), recipe[2]);
  return copy;
}

// The next items, or as many as there are.
std::vector<Ref> Take(PyObject* iterator, PyObject* count) {
  std::vector<Ref> items;
  for (int64_t left = AsInt(count); left > 0; --left) {
    Ref item = Ref::Steal(PyIter_Next(iterator));
    if (!item && PyErr_Occurred() != nullptr) throw PythonError();
    if (!item) break;
    items.push_back(std::move(item));
  }
  return items;
}

// An iterator that indexes a sequence, or those of a `zip` that is not strict.
std::vector<PyObject*> IndexersIn(PyObject* iterator) {
  if (Py_IS_TYPE(iterator, &PySeqIter_Type)) return {iterator};
  if (!Py_IS_TYPE(iterator, &PyZip_Type)) return {};
  const Ref reduced = Reduced(iterator);
  const Objects inners = ArgumentsIn(reduced);
  const auto indexes = [](PyObject* inner) { return Py_IS_TYPE(inner, &PySeqIter_Type); };
  if (PyTuple_GET_SIZE(reduced.get()) > 2 || inners.size() < 2 ||
      !std::ranges::all_of(inners, indexes))
    return {};
  return {inners.begin(), inners.end()};
}

// None if one has ended, or is ahead of another.
Ref StateOfIndexers(Objects indexers) {
  std::vector<PyObject*> sequences;
  Ref index;
  for (PyObject* indexer : indexers) {
    const Ref reduced = Reduced(indexer);
    const Objects recipe = ItemsOfTuple(reduced.get());
    if (recipe.size() < 3 || (index && AsInt(index.get()) != AsInt(recipe[2])))
      return Ref::Borrow(Py_None);
    sequences.push_back(ArgumentsIn(reduced)[0]);
    index = Ref::Borrow(recipe[2]);
  }
  return TupleOf(std::array{TupleOf(indexers).get(), TupleOf(sequences).get(), index.get()});
}

// The iterators within it, and then its sequences and their index, or its containers and None.
PyObject* StateOf(PyObject* /*module*/, PyObject* loop) {
  return Guarded([&] {
    if (!Boxed<Loop>::Holds(loop)) return Ref::Borrow(Py_None);
    PyObject* iterator = IteratorOf(loop);
    if (const std::vector<PyObject*> indexers = IndexersIn(iterator); !indexers.empty())
      return StateOfIndexers(indexers);
    Parts parts;
    if (!parts.Add(iterator)) return Ref::Borrow(Py_None);
    return TupleOf(
        std::array{TupleOf(parts.iterators).get(), TupleOf(parts.containers).get(), Py_None});
  });
}

Ref Upcoming(PyObject* iterator, PyObject* count) {
  std::vector<Ref> items;
  if (Parts().Add(iterator)) items = Take(CopyOf(iterator).get(), count);
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(items)));
  for (size_t i = 0; i < items.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, items[i].release());
  return tuple;
}

Ref Advance(PyObject* iterator, PyObject* count) {
  Take(iterator, count);
  return Ref::Borrow(Py_None);
}

Ref Seek(PyObject* iterator, PyObject* index) {
  for (PyObject* indexer : IndexersIn(iterator)) SetState(indexer, index);
  return Ref::Borrow(Py_None);
}

template <Ref (*function)(PyObject* iterator, PyObject* number)>
PyMethodDef OfLoopAndNumber(const char* name) {
  const auto call = +[](PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
    return Guarded([&] {
      if (count != 2) Raise(PyExc_TypeError, "it takes a loop and a number");
      return function(IteratorOf(arguments[0]), arguments[1]);
    });
  };
  return FastMethod(name, call);
}

}  // namespace

void AddLoops(PyObject* module) {
  static PyMethodDef functions[] = {{"state_of_loop", StateOf, METH_O},
                                    OfLoopAndNumber<Upcoming>("upcoming"),
                                    OfLoopAndNumber<Advance>("advance_loop"),
                                    OfLoopAndNumber<Seek>("seek_loop"),
                                    {}};
  Boxed<Loop>::AddType(module, "sotd._native.Loop",
                       {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                        {Py_tp_iternext, reinterpret_cast<void*>(NextOfLoop)}});
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

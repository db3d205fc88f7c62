#include "client_py/native/plan/leaf_call.h"

#include <algorithm>
#include <array>
#include <string>

#include "client_py/native/plan/callbacks.h"

namespace sotd::native {

LeafCall::Pattern::Pattern(const Message& argument, size_t slot_count) {
  const std::string name = argument.Kind();
  if (name.empty() || name == "constant") {
    constant = CallBack("decode", argument.Field("constant").get());
    return;
  }
  if (name == "value") {
    kind = Kind::kSlot;
    slot = argument.Index("value", slot_count);
    return;
  }
  if (name == "size") {
    kind = Kind::kSize;
    size = Size(argument.Child("size"), slot_count);
    return;
  }
  kind = name == "list" ? Kind::kList : name == "tuple" ? Kind::kTuple : Kind::kSlice;
  for (const Message& item : argument.Child(name.c_str()).Children("items")) {
    items.emplace_back(item, slot_count);
  }
  if (kind == Kind::kSlice && items.size() != 3) {
    Raise(PyExc_ValueError, "a plan's slice needs a start, a stop and a step");
  }
  // No leaf changes or keeps a list that it is given, so all calls can share one.
  if (std::ranges::all_of(items,
                          [](const Pattern& item) { return item.kind == Kind::kConstant; })) {
    constant = Build({});
    kind = Kind::kConstant;
    items.clear();
  }
}

Ref LeafCall::Pattern::Build(std::span<const Ref> slots) const {
  if (kind == Kind::kConstant) return constant;
  if (kind == Kind::kSlot) return Ref::Borrow(SlotAt(slots, slot));
  if (kind == Kind::kSize) return Ref::Checked(PyLong_FromLongLong(size.Evaluate(slots)));
  if (kind == Kind::kSlice) {
    return Ref::Checked(PySlice_New(items[0].Build(slots).get(), items[1].Build(slots).get(),
                                    items[2].Build(slots).get()));
  }
  const Py_ssize_t count = std::ssize(items);
  Ref sequence = Ref::Checked(kind == Kind::kList ? PyList_New(count) : PyTuple_New(count));
  for (Py_ssize_t i = 0; i < count; ++i) {
    PySequence_Fast_ITEMS(sequence.get())[i] = items[i].Build(slots).release();
  }
  return sequence;
}

void LeafCall::Pattern::Unpack(PyObject* result, std::span<Ref> slots) const {
  if (kind == Kind::kConstant) return;
  if (kind == Kind::kSlot) {
    slots[slot] = Ref::Borrow(result);
    return;
  }
  if ((!PyList_Check(result) && !PyTuple_Check(result)) ||
      PySequence_Fast_GET_SIZE(result) != std::ssize(items)) {
    throw std::runtime_error("a leaf did not return " + std::to_string(items.size()) + " results");
  }
  for (size_t i = 0; i < items.size(); ++i)
    items[i].Unpack(PySequence_Fast_ITEMS(result)[i], slots);
}

LeafCall::LeafCall(const Message& call, size_t slot_count)
    : callee_(CallBack("resolve", call.Field("callee").get())),
      result_(call.Child("result"), slot_count) {
  for (const Message& argument : call.Children("arguments")) {
    arguments_.emplace_back(argument, slot_count);
  }
  Ref keywords = Ref::Checked(PySequence_Tuple(call.Field("keywords").get()));
  const size_t keyword_count = PyTuple_GET_SIZE(keywords.get());
  if (keyword_count > arguments_.size()) Raise(PyExc_ValueError, "a plan's keyword has no value");
  if (keyword_count > 0) keywords_ = std::move(keywords);
  positional_count_ = arguments_.size() - keyword_count;
}

void LeafCall::Run(std::span<Ref> slots) const {
  constexpr size_t kUsualCount = 16;
  std::array<PyObject*, kUsualCount> few;
  std::vector<PyObject*> many(arguments_.size() > kUsualCount ? arguments_.size() : 0);
  PyObject** const arguments = many.empty() ? few.data() : many.data();

  std::vector<Ref> built;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Pattern& argument = arguments_[i];
    if (argument.kind == Pattern::Kind::kSlot) {
      arguments[i] = SlotAt(slots, argument.slot);
    } else if (argument.kind == Pattern::Kind::kConstant) {
      arguments[i] = argument.constant.get();
    } else {
      arguments[i] = built.emplace_back(argument.Build(slots)).get();
    }
  }
  const Ref result = Ref::Checked(
      Yielding(PyObject_Vectorcall, callee_.get(), arguments, positional_count_, keywords_.get()));
  result_.Unpack(result.get(), slots);
}

}  // namespace sotd::native

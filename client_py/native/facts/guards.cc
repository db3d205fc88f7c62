#include "client_py/native/facts/guards.h"

#include <algorithm>
#include <array>
#include <bit>

#include "client_py/native/boxed.h"
#include "client_py/native/plan/message.h"

namespace sotd::native {
namespace {

bool SameBits(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}

bool EqualByPython(PyObject* a, PyObject* b) {
  const int equal = PyObject_RichCompareBool(a, b, Py_EQ);
  if (equal < 0) throw PythonError();
  return equal == 1;
}

// Whether `value` has the same portable form as `constant`.
bool IsConstant(PyObject* value, PyObject* constant) {
  if (value == constant) return true;
  if (Py_TYPE(value) != Py_TYPE(constant) || PyBool_Check(value)) return false;
  if (PyUnicode_CheckExact(value) || PyLong_CheckExact(value) || PyBytes_CheckExact(value)) {
    return EqualByPython(value, constant);
  }
  if (PyFloat_CheckExact(value))
    return SameBits(PyFloat_AS_DOUBLE(value), PyFloat_AS_DOUBLE(constant));
  if (PyComplex_CheckExact(value)) {
    return SameBits(PyComplex_RealAsDouble(value), PyComplex_RealAsDouble(constant)) &&
           SameBits(PyComplex_ImagAsDouble(value), PyComplex_ImagAsDouble(constant));
  }
  if (PyTuple_CheckExact(value)) {
    return std::ranges::equal(ItemsOfTuple(value), ItemsOfTuple(constant), IsConstant);
  }
  // Places, and some enum members, are new objects each time.
  static Imported name_of("sotd._values.naming", "name_of");
  const Ref name = Call(name_of.get(), std::array{value});
  return name.get() != Py_None &&
         EqualByPython(name.get(), Call(name_of.get(), std::array{constant}).get());
}

Ref ListOfValues(std::vector<Ref>& values, PyObject* missing) {
  Ref list = Ref::Checked(PyList_New(std::ssize(values)));
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    PyList_SET_ITEM(list.get(), i, values[i] ? values[i].release() : Py_NewRef(missing));
  }
  return list;
}

PyObject* CheckGuards(PyObject* self, PyObject* roots) {
  return Guarded([&] {
    if (!PyTuple_Check(roots)) Raise(PyExc_TypeError, "the roots must be a tuple");
    std::vector<Ref> values;
    if (!Boxed<Guards>::Of(self).Check(ItemsOfTuple(roots), values)) return Ref::Borrow(Py_None);
    return ListOfValues(values, Py_None);
  });
}

// first_failure(roots, missing): the values up to the first node that fails; none if all pass.
PyObject* FindFirstFailure(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject* roots = nullptr;
    PyObject* missing = nullptr;
    if (PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &roots, &missing) == 0)
      throw PythonError();
    std::vector<Ref> values;
    if (Boxed<Guards>::Of(self).Check(ItemsOfTuple(roots), values)) values.clear();
    return ListOfValues(values, missing);
  });
}

// read(how, key, missing, *operands)
PyObject* ReadOnce(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return Guarded([&] {
    if (count < 3) Raise(PyExc_TypeError, "read() takes at least 3 arguments");
    const Objects operands(arguments + 3, count - 3);
    const Ref found =
        Follow(CheckedRead(AsInt(arguments[0]), operands.size()), operands, arguments[1]);
    return found ? found : Ref::Borrow(arguments[2]);
  });
}

PyObject* InstanceDict(PyObject* /*module*/, PyObject* owner) {
  return Guarded([&] {
    const Ref dict = Follow(Read::kDict, std::array{owner}, Py_None);
    return dict ? dict : Ref::Borrow(Py_None);
  });
}

}  // namespace

Guards::Guards(Objects arguments) {
  if (arguments.size() != 2 || !PyTuple_Check(arguments[1])) {
    Raise(PyExc_TypeError, "Guards() takes a message and a tuple");
  }
  constants_ = Ref::Borrow(arguments[1]);
  const Objects constants = ItemsOfTuple(constants_.get());
  const Message message(Ref::Borrow(arguments[0]));
  const std::vector<int64_t> reads = message.Ints("reads");
  const std::vector<size_t> keys = message.Indexes("keys", constants.size());
  const std::vector<size_t> tests = message.Indexes("tests", static_cast<size_t>(Test::kSame) + 1);
  const std::vector<size_t> expected = message.Indexes("expected", constants.size() + reads.size());
  const std::vector<size_t> operands = message.Indexes("operands", reads.size());
  const std::vector<size_t> counts = message.Indexes("operand_counts", operands.size() + 1);

  for (size_t i = 0; i < reads.size(); ++i) {
    Node node = {.read = CheckedRead(reads[i], counts.at(i)),
                 .test = static_cast<Test>(tests.at(i)),
                 .first_operand = static_cast<uint32_t>(operands_.size()),
                 .operand_count = static_cast<uint32_t>(counts[i]),
                 .index = static_cast<uint32_t>(expected.at(i)),
                 .key = constants[keys.at(i)]};
    bool is_valid = node.test != Test::kSame || node.index < i;
    if (node.test == Test::kEquals) {
      is_valid = node.index < constants.size();
      node.expected = is_valid ? constants[node.index] : nullptr;
    }
    for (uint32_t k = 0; k < node.operand_count; ++k) {
      operands_.push_back(operands.at(operands_.size()));
      is_valid &= operands_.back() < i && nodes_[operands_.back()].test != Test::kAbsent &&
                  nodes_[operands_.back()].read != Read::kDigest &&
                  (nodes_[operands_.back()].read != Read::kMeta ||
                   nodes_[operands_.back()].test == Test::kFound);
    }
    if (!is_valid) Raise(PyExc_ValueError, "a guard refers to what no earlier guard has found");
    most_operands_ = std::max<size_t>(most_operands_, node.operand_count);
    nodes_.push_back(std::move(node));
  }
}

// The portable tests of code and tensors are slow, so what has passed one is remembered.
bool Guards::PassesAgain(const Node& node, PyObject* operand) {
  if (node.read == Read::kDigest) return node.last_match.get() == operand;
  return node.read == Read::kMeta && node.last_meta && node.last_meta->Matches(operand);
}

bool Guards::Matches(Node& node, PyObject* operand, PyObject* found) {
  if (found == node.expected || found == node.last_match.get()) return true;
  if (!IsConstant(found, node.expected)) return false;
  if (node.read != Read::kMeta) {
    node.last_match = Ref::Borrow(node.read == Read::kDigest ? operand : found);
  } else if (std::optional<PinnedMeta> meta = PinnedMeta::Of(operand)) {
    node.last_meta = std::make_unique<PinnedMeta>(*std::move(meta));
  }
  return true;
}

bool Guards::Check(Objects roots, std::vector<Ref>& values) {
  values.clear();
  values.reserve(nodes_.size());
  std::array<PyObject*, 8> few = {};
  std::vector<PyObject*> many(most_operands_ > few.size() ? most_operands_ : 0);
  PyObject** operands = many.empty() ? few.data() : many.data();

  for (Node& node : nodes_) {
    for (uint32_t i = 0; i < node.operand_count; ++i) {
      operands[i] = values[operands_[node.first_operand + i]].get();
    }
    Ref& found = values.emplace_back();
    if (PassesAgain(node, operands[0])) continue;
    if (node.read != Read::kRoot) {
      found = Follow(node.read, {operands, node.operand_count}, node.key);
    } else if (const auto index = static_cast<size_t>(AsInt(node.key)); index < roots.size()) {
      found = Ref::Borrow(roots[index]);
    }
    if (static_cast<bool>(found) == (node.test == Test::kAbsent)) return false;
    if (node.test == Test::kSame && found.get() != values[node.index].get()) return false;
    if (node.test == Test::kEquals && !Matches(node, operands[0], found.get())) return false;
  }
  return true;
}

void AddFacts(PyObject* module) {
  static PyMethodDef methods[] = {{"check", CheckGuards, METH_O, nullptr},
                                  {"first_failure", FindFirstFailure, METH_VARARGS, nullptr},
                                  {}};
  static PyMethodDef functions[] = {
      {"read", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(ReadOnce)), METH_FASTCALL,
       nullptr},
      {"instance_dict", InstanceDict, METH_O, nullptr},
      {}};
  Boxed<Guards>::AddType(module, "sotd._native.Guards", {{Py_tp_methods, methods}});
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

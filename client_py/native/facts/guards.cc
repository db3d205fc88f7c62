#include "client_py/native/facts/guards.h"

#include <algorithm>
#include <array>
#include <bit>

#include "client_py/native/facts/collisions.h"
#include "client_py/native/facts/columns.h"

namespace sotd::native {
namespace {

// The objects of fewer nodes fit the cache.
constexpr size_t kManyNodes = 8192;
constexpr size_t kNodesPerStep = 8;
constexpr size_t kStepsAhead = 4;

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

bool PassesAgain(const Guards::Node& node, PyObject* operand) {
  if (node.read == Read::kDigest) return node.last_match.get() == operand;
  return node.read == Read::kMeta && node.last_meta && node.last_meta->Matches(operand);
}

bool IsExpected(Guards::Node& node, PyObject* operand, PyObject* found) {
  if (found == node.expected || found == node.last_match.get()) return true;
  if (!IsConstant(found, node.expected)) return false;
  if (node.read == Read::kMeta) {
    node.last_meta = KnownMeta::Of(operand, found);
  } else {
    node.last_match = Ref::Borrow(node.read == Read::kDigest ? operand : found);
  }
  return true;
}

// The values hold it too, and so may a tuple that only they hold, as Read::kValues makes one.
bool IsUnshared(PyObject* object, std::span<const Ref> values) {
  Py_ssize_t others = Py_REFCNT(object);
  for (const Ref& value : values) {
    if (value.get() == object) --others;
    if (value && PyTuple_CheckExact(value.get()) && Py_REFCNT(value.get()) == 1)
      others -= std::ranges::count(ItemsOfTuple(value.get()), object);
  }
  return others == 1;
}

}  // namespace

Guards::Guards(Objects arguments) {
  if (arguments.size() != 2 || !PyTuple_Check(arguments[1])) {
    Raise(PyExc_TypeError, "Guards() takes a message and a tuple");
  }
  constants_ = Ref::Borrow(arguments[1]);
  const Objects constants = ItemsOfTuple(constants_.get());
  const Columns columns(arguments[0]);
  const std::vector<uint32_t> reads = columns.Named("reads");
  const std::vector<uint32_t> keys = columns.Named("keys");
  const std::vector<uint32_t> tests = columns.Named("tests");
  const std::vector<uint32_t> expected = columns.Named("expected");
  const std::vector<uint32_t> counts = columns.Named("operand_counts");
  const std::vector<uint32_t> operands = columns.Named("operands");
  const auto require = [](bool holds) {
    if (!holds) Raise(PyExc_ValueError, "a guard refers to what is not there");
  };
  for (const auto* column : {&keys, &tests, &expected, &counts}) {
    require(column->size() == reads.size());
  }

  nodes_.reserve(reads.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    require(keys[i] < constants.size() && tests[i] <= static_cast<uint32_t>(Test::kSame) &&
            counts[i] <= operands.size() - operands_.size());
    Node node = {.read = CheckedRead(reads[i], counts[i]),
                 .test = static_cast<Test>(tests[i]),
                 .key = constants[keys[i]]};
    if (node.test == Test::kSame) {
      require(expected[i] < i);
      node.same_as = expected[i];
    } else if (node.test == Test::kEquals) {
      require(expected[i] < constants.size());
      node.expected = constants[expected[i]];
    }
    const auto own = std::span(operands).subspan(operands_.size(), counts[i]);
    for (const uint32_t operand : own) require(operand < i && FindsValue(operand));
    Append(std::move(node), own);
  }
}

bool Guards::FindsValue(size_t index) const {
  const Node& node = nodes_[index];
  return node.test != Test::kAbsent && node.read != Read::kDigest &&
         (node.read != Read::kMeta || node.test == Test::kFound);
}

void Guards::Append(Node node, std::span<const uint32_t> operands) {
  node.first_operand = operands_.size();
  node.operand_count = operands.size();
  nodes_.push_back(std::move(node));
  for (const uint32_t operand : operands) operands_.push_back(operand);
}

bool Guards::Check(Objects roots, std::vector<Ref>& values) {
  values.reserve(values.size() + nodes_.size());
  return nodes_.size() < kManyNodes ? CheckEach(nodes_, roots, values) : CheckAhead(roots, values);
}

bool Guards::CheckAhead(Objects roots, std::vector<Ref>& values) {
  std::span<Node> rest = nodes_;
  for (size_t step = 0; !rest.empty(); ++step) {
    if (footprint_) {
      // Here, since GCC drops the calls of a function that only prefetches.
      for (const std::byte* line : footprint_->LinesOf(step + kStepsAhead)) {
        __builtin_prefetch(line);
      }
    }
    const size_t count = std::min(kNodesPerStep, rest.size());
    if (!CheckEach(rest.first(count), roots, values)) return false;
    rest = rest.subspan(count);
  }
  if (!footprint_) TakeFootprint(values);
  return true;
}

void Guards::TakeFootprint(const std::vector<Ref>& values) {
  auto footprint = std::make_unique<Footprint>();
  const std::span<const Ref> found = std::span(values).last(nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    if (node.operand_count > 0) footprint->AddRead(node.read, values[OperandsOf(node)[0]].get());
    footprint->AddBytes(node.key, sizeof(PyASCIIObject));
    if (node.last_meta) footprint->AddBytes(node.last_meta.get(), sizeof(KnownMeta));
    if (found[i]) footprint->AddBytes(found[i].get(), sizeof(PyObject));
    if ((i + 1) % kNodesPerStep == 0) footprint->EndStep();
  }
  footprint_ = std::move(footprint);
}

bool Guards::CheckOne(size_t index, Objects roots, std::vector<Ref>& values) {
  return CheckEach({&nodes_[index], 1}, roots, values);
}

bool Guards::CheckEach(std::span<Node> nodes, Objects roots, std::vector<Ref>& values) {
  std::array<PyObject*, 8> few = {};
  std::vector<PyObject*> many;
  for (Node& node : nodes) {
    PyObject** operands = few.data();
    if (node.operand_count > few.size()) {
      many.resize(node.operand_count);
      operands = many.data();
    }
    for (uint32_t i = 0; i < node.operand_count; ++i) {
      operands[i] = values[operands_[node.first_operand + i]].get();
    }
    Ref& found = values.emplace_back();
    if (PassesAgain(node, operands[0])) continue;
    if (node.read == Read::kUnshared) {
      found = Ref::Borrow(IsUnshared(operands[0], values) ? Py_True : Py_False);
    } else if (node.read != Read::kRoot) {
      found = Follow(node.read, {operands, node.operand_count}, node.key);
    } else if (const auto index = static_cast<size_t>(AsInt(node.key)); index < roots.size()) {
      found = Ref::Borrow(roots[index]);
    }
    if (static_cast<bool>(found) == (node.test == Test::kAbsent)) return false;
    if (found.get() == undecided_item && node.read == Read::kItem && node.test != Test::kEquals)
      return false;
    if (node.test == Test::kSame && found.get() != values[node.same_as].get()) return false;
    if (node.test == Test::kEquals && !IsExpected(node, operands[0], found.get())) return false;
  }
  return true;
}

}  // namespace sotd::native

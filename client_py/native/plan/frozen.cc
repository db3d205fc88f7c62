#include "client_py/native/plan/frozen.h"

#include <cstdint>
#include <map>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "client_py/native/boxed.h"
#include "client_py/native/gil.h"
#include "client_py/native/plan/leaf_call.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/program/blocks.h"

namespace sotd::native {
namespace {

// All that changes when a weight is written.
struct Stamp {
  void* data;
  int64_t writes;

  bool operator==(const Stamp&) const = default;
};

struct StoredConstant {
  std::vector<Stamp> stamps;
  std::shared_ptr<std::byte> block;
  std::vector<Ref> memories;  // So that no later value of a weight gets the address in its stamp.
};

// It keeps the tensor's present memory, even if the tensor is given another.
Ref MemoryOf(PyObject* tensor) {
  const Ref dense = Ref::Checked(PyObject_CallMethod(tensor, "get_tensor", nullptr));
  Ref alias = Ref::Checked(PyObject_CallNoArgs(reinterpret_cast<PyObject*>(Py_TYPE(dense.get()))));
  Ref::Checked(PyObject_CallMethod(alias.get(), "_share_data_with", "O", dense.get()));
  return alias;
}

struct Weight {
  int64_t serial = 0;  // Unlike its address, no later tensor has it.
  int64_t silent_writes = 0;
  // By their digests, and the serials of their weights.
  std::map<std::pair<std::string, std::vector<int64_t>>, StoredConstant> constants;
};

auto& Weights() {
  static auto& weights = *new std::unordered_map<PyObject*, Weight>;
  return weights;
}

Weight* FindWeight(PyObject* tensor) {
  const auto found = Weights().find(tensor);
  return found == Weights().end() ? nullptr : &found->second;
}

class FrozenWeights {
 public:
  explicit FrozenWeights(Objects tensors) {
    static int64_t count = 0;
    for (PyObject* tensor : tensors) {
      if (Weights().try_emplace(tensor, Weight{++count}).second)
        tensors_.push_back(Ref::Borrow(tensor));
    }
  }
  FrozenWeights(FrozenWeights&&) = default;
  ~FrozenWeights() {
    for (const Ref& tensor : tensors_) Weights().erase(tensor.get());
  }

  // The collector must not free a tensor that is still listed.
  void Traverse(const auto& /*visit*/) {}

 private:
  std::vector<Ref> tensors_;
};

PyObject* AskWhetherFrozen(PyObject* /*module*/, PyObject* tensor) {
  return PyBool_FromLong(static_cast<int>(IsFrozen(tensor)));
}

PyObject* NoteSilentWriteFromPython(PyObject* /*module*/, PyObject* tensor) {
  NoteSilentWrite(tensor);
  Py_RETURN_NONE;
}

}  // namespace

bool IsFrozen(PyObject* tensor) { return FindWeight(tensor) != nullptr; }

void NoteSilentWrite(PyObject* tensor) {
  if (Weight* weight = FindWeight(tensor)) ++weight->silent_writes;
}

RegionConstant::RegionConstant(const Message& constant, std::span<const size_t> input_slots,
                               const SharedObject* kernels)
    : bytes_(constant.Int("bytes")) {
  const Ref digest = constant.Field("digest");
  digest_.assign(PyBytes_AS_STRING(digest.get()), PyBytes_GET_SIZE(digest.get()));
  for (const size_t input : constant.Indexes("inputs", input_slots.size()))
    slots_.push_back(input_slots[input]);
  if (slots_.empty()) throw std::runtime_error("a constant has no inputs");
  program_ = Program(constant.Child("program"), slots_.size() + 1, kernels, "constants");
}

std::shared_ptr<std::byte> RegionConstant::BlockFor(std::span<const Ref> slots,
                                                    const Numbers& numbers) const {
  std::pair<std::string, std::vector<int64_t>> key = {digest_, {}};
  std::vector<Stamp> stamps;
  for (const size_t slot : slots_) {
    PyObject* tensor = SlotAt(slots, slot);
    const Stamp stamp = {DataOf(tensor), VersionOf(tensor)};
    const Weight* weight = FindWeight(tensor);
    if (weight == nullptr) return Compute(slots, numbers);  // As with the copies of SOTD_CHECK.
    key.second.push_back(weight->serial);
    stamps.push_back({stamp.data, stamp.writes + weight->silent_writes});
  }
  const auto stored = [&]() -> StoredConstant* {
    Weight* first = FindWeight(SlotAt(slots, slots_[0]));
    return first == nullptr ? nullptr : &first->constants[key];
  };
  if (const StoredConstant* known = stored(); known != nullptr && known->stamps == stamps)
    return known->block;
  std::vector<Ref> memories;
  memories.reserve(slots_.size());
  for (const size_t slot : slots_) memories.push_back(MemoryOf(SlotAt(slots, slot)));
  std::shared_ptr<std::byte> block = Compute(slots, numbers);
  if (StoredConstant* place = stored()) *place = {std::move(stamps), block, std::move(memories)};
  return block;
}

std::shared_ptr<std::byte> RegionConstant::Compute(std::span<const Ref> slots,
                                                   const Numbers& numbers) const {
  std::shared_ptr<std::byte> block = AllocateBlock(bytes_);
  std::vector<void*> arguments;
  arguments.reserve(slots_.size() + 1);
  for (const size_t slot : slots_) arguments.push_back(DataOf(SlotAt(slots, slot)));
  arguments.push_back(block.get());
  const GilRelease release;
  program_.Run(arguments, numbers);
  return block;
}

void AddFrozenWeights(PyObject* module) {
  static PyMethodDef functions[] = {{"is_frozen", AskWhetherFrozen, METH_O},
                                    {"note_silent_write", NoteSilentWriteFromPython, METH_O},
                                    {}};
  Boxed<FrozenWeights>::AddType(module, "sotd._native.FrozenWeights");
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native

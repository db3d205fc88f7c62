#include "client_py/native/plan/program.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "client_py/native/plan/blocks.h"
#include "client_py/native/plan/gil.h"
#include "client_py/native/plan/onednn/convolution.h"
#include "client_py/native/plan/onednn/matrix_product.h"
#include "client_py/native/plan/onednn/primitive.h"

namespace sotd::native {
namespace {

class GeneratedKernel final : public Routine {
 public:
  explicit GeneratedKernel(void* symbol) : function_(reinterpret_cast<Function*>(symbol)) {}

  void Run(void* const* operands, std::byte* /*workspace*/) const override { function_(operands); }
  size_t WorkspaceBytes() const override { return 0; }
  std::string Method() const override { return "generated"; }

 private:
  using Function = void(void* const*);

  Function* function_;
};

// Turns tasks into routines and the v1.Address of each operand. Equal tasks share their routine.
class TaskReader {
 public:
  struct Result {
    std::shared_ptr<const Routine> routine;
    std::vector<Message> operands;
  };

  explicit TaskReader(const SharedObject* kernels) : kernels_(kernels) {}

  Result Read(const Message& task) {
    const std::string kind = task.Kind();
    if (kind == "kernel") return ReadKernel(task.Child("kernel"));
    if (kind == "matrix_product") return ReadProduct(task.Child("matrix_product"));
    if (kind == "convolution") return ReadConvolution(task.Child("convolution"));
    throw std::runtime_error("a task is of a kind that this worker does not know");
  }

 private:
  template <typename Problem>
  using Made = std::vector<std::pair<Problem, std::shared_ptr<const Routine>>>;

  template <typename Problem>
  static std::shared_ptr<const Routine> RoutineFor(const Problem& problem, Made<Problem>& made) {
    for (const auto& [known, routine] : made) {
      if (known == problem) return routine;
    }
    if constexpr (onednn::kIsBuilt) {
      const GilRelease release;
      return made.emplace_back(problem, MakeRoutine(problem)).second;
    }
    throw std::runtime_error("sotd was built without oneDNN");
  }

  static Strided ReadArray(const Message& array, std::vector<Message>& operands) {
    operands.push_back(array.Child("address"));
    Strided strided = {array.Ints("shape"), array.Ints("strides")};
    if (strided.shape.size() != strided.strides.size()) {
      throw std::runtime_error("an array does not have one stride for each axis");
    }
    return strided;
  }

  static Pair ReadPair(const Message& message, const char* name) {
    const Extents pair = message.Ints(name);
    if (pair.size() != 2) throw std::runtime_error(std::string(name) + " needs two numbers");
    return {pair[0], pair[1]};
  }

  Result ReadKernel(const Message& kernel) const {
    if (kernels_ == nullptr) throw std::runtime_error("the plan has no shared object");
    return {std::make_shared<GeneratedKernel>(kernels_->Find(kernel.Text("symbol"))),
            kernel.Children("operands")};
  }

  Result ReadProduct(const Message& message) {
    std::vector<Message> operands;
    MatrixProduct product = {.left = ReadArray(message.Child("left"), operands),
                             .right = ReadArray(message.Child("right"), operands),
                             .result = ReadArray(message.Child("result"), operands),
                             .accumulate = message.Bool("accumulate")};
    if (message.Has("bias")) product.bias = ReadArray(message.Child("bias"), operands);
    return {RoutineFor(product, products_), std::move(operands)};
  }

  Result ReadConvolution(const Message& message) {
    std::vector<Message> operands;
    const Convolution convolution = {
        .pass = static_cast<Convolution::Pass>(message.Index("pass", Convolution::kPassCount)),
        .input = ReadArray(message.Child("input"), operands).shape,
        .weights = ReadArray(message.Child("weights"), operands),
        .output = ReadArray(message.Child("output"), operands).shape,
        .strides = ReadPair(message, "strides"),
        .dilations = ReadPair(message, "dilations"),
        .padding_before = ReadPair(message, "padding_before"),
        .padding_after = ReadPair(message, "padding_after"),
        .groups = message.Int("groups")};
    return {RoutineFor(convolution, convolutions_), std::move(operands)};
  }

  const SharedObject* kernels_;
  Made<MatrixProduct> products_;
  Made<Convolution> convolutions_;
};

// What all programs of a thread share. None of them calls another.
struct ThreadMemory {
  std::shared_ptr<std::byte> block;
  size_t bytes = 0;
  std::vector<void*> operands;
};

}  // namespace

Program::Program(const Message& program, size_t argument_count, const SharedObject* kernels,
                 const std::string& name)
    : scratch_bytes_(Aligned(program.Int("scratch_bytes"))) {
  TaskReader reader(kernels);
  for (const Message& message : program.Children("tasks")) {
    const auto [routine, operands] = reader.Read(message);
    Task& task = tasks_.emplace_back();
    task.routine = routine;
    task.timer = Timer(name, message.Text("label") + " [" + routine->Method() + "]");
    for (const Message& operand : operands) {
      task.operands.push_back(
          {operand.Has("argument") ? operand.Index("argument", argument_count) : Address::kScratch,
           static_cast<size_t>(operand.Int("offset"))});
    }
    workspace_bytes_ = std::max(workspace_bytes_, routine->WorkspaceBytes());
    most_operands_ = std::max(most_operands_, operands.size());
  }
}

void Program::Run(std::span<void* const> arguments) const {
  thread_local ThreadMemory memory;
  if (const size_t bytes = scratch_bytes_ + workspace_bytes_; bytes > memory.bytes) {
    memory.block = AllocateBlock(bytes);
    memory.bytes = bytes;
  }
  if (most_operands_ > memory.operands.size()) memory.operands.resize(most_operands_);
  std::byte* const scratch = memory.block.get();
  void** const operands = memory.operands.data();

  for (const Task& task : tasks_) {
    const Timer::Lap lap(task.timer);
    for (size_t i = 0; i < task.operands.size(); ++i) {
      const auto [argument, offset] = task.operands[i];
      void* base = argument == Address::kScratch ? scratch : arguments[argument];
      operands[i] = static_cast<std::byte*>(base) + offset;
    }
    task.routine->Run(operands, scratch + scratch_bytes_);
  }
}

}  // namespace sotd::native

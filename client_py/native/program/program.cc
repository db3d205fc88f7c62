#include "client_py/native/program/program.h"

#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "client_py/native/gil.h"
#include "client_py/native/program/blocks.h"
#include "client_py/native/program/threads.h"

namespace sotd::native {

// Turns tasks into actions and the v1.Address of each operand. Equal tasks share their executable.
class Program::TaskReader {
 public:
  struct Result {
    Action action;
    std::vector<Message> operands;
  };

  TaskReader(const SharedObject* kernels, std::string name)
      : kernels_(kernels), name_(std::move(name)) {}

  Result Read(const Message& task) {
    const std::string kind = task.Kind();
    if (kind == "kernel") return ReadKernel(task.Child("kernel"));
    if (kind == "matrix_product") return ReadProduct(task.Child("matrix_product"));
    if (kind == "convolution") return ReadConvolution(task.Child("convolution"));
    if (kind == "repeat") return ReadRepeat(task.Child("repeat"));
    throw std::runtime_error("a task is of a kind that this worker does not know");
  }

 private:
  ExecutableSource SourceFor(const ExecutableSource::Problem& problem) {
    const GilRelease release;
    return sources_.try_emplace(problem, problem).first->second;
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
    return {Kernel(kernel, *kernels_), kernel.Children("operands")};
  }

  Result ReadProduct(const Message& message) {
    std::vector<Message> operands;
    const MatrixProduct product = {.left = ReadArray(message.Child("left"), operands),
                                   .right = ReadArray(message.Child("right"), operands),
                                   .result = ReadArray(message.Child("result"), operands),
                                   .rounds = message.Bool("rounds")};
    return {SourceFor(product), std::move(operands)};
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
        .groups = message.Int("groups"),
        .rounds = message.Bool("rounds")};
    return {SourceFor(convolution), std::move(operands)};
  }

  Result ReadRepeat(const Message& message) {
    std::vector<Message> arguments = message.Children("arguments");
    Repeat repeat = {message.Int("count"), message.Ints("strides")};
    if (repeat.strides.size() != arguments.size()) {
      throw std::runtime_error("a repeat does not have one stride for each argument");
    }
    repeat.body = std::make_shared<Program>(message.Child("body"), arguments.size(), kernels_,
                                            name_ + ", a tile");
    return {std::move(repeat), std::move(arguments)};
  }

  const SharedObject* kernels_;
  std::string name_;

  std::map<ExecutableSource::Problem, ExecutableSource> sources_;
};

Program::Program(const Message& program, size_t argument_count, const SharedObject* kernels,
                 const std::string& name)
    : scratch_bytes_(program.Int("scratch_bytes")) {
  TaskReader reader(kernels, name);
  for (const Message& message : program.Children("tasks")) {
    const auto [action, operands] = reader.Read(message);
    const auto* source = std::get_if<ExecutableSource>(&action);
    const std::string method = source != nullptr ? source->Method() : "generated";
    tasks_.push_back({.action = action,
                      .predicate = message.Has("predicate") ? message.Int("predicate") : 1,
                      .overwrites_input = message.Bool("overwrites_input"),
                      .first_operand = operands_.size(),
                      .operand_count = operands.size(),
                      .timer = Timer(name, message.Text("label") + " [" + method + "]")});
    for (const Message& operand : operands) {
      operands_.push_back(
          {operand.Has("argument") ? operand.Index("argument", argument_count) : Address::kScratch,
           operand.Int("offset")});
    }
  }
}

void Program::Repeat::Run(std::span<void* const> arguments, const Numbers& numbers,
                          Pauses& pauses) const {
  const auto run_tile = [&](int64_t tile, Memory& memory, Pauses& pauses_of_tile) {
    memory.tile_arguments.resize(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      memory.tile_arguments[i] = static_cast<std::byte*>(arguments[i]) + tile * numbers[strides[i]];
    }
    body->Run(memory.tile_arguments, numbers, memory, pauses_of_tile);
  };
  // Where tiles do not divide evenly, threads divide each of their kernels instead.
  constexpr int64_t kManyTilesEach = 8;
  const int64_t tiles = numbers[count];
  const int64_t chunks = ThreadCount();
  if (chunks == 1 || (tiles % chunks != 0 && tiles < kManyTilesEach * chunks)) {
    Memory memory;
    for (int64_t tile = 0; tile < tiles; ++tile) run_tile(tile, memory, pauses);
    return;
  }
  // The threads meet for each pause, and then go on where they were.
  std::vector<int64_t> done(chunks);
  while (std::reduce(done.begin(), done.end()) < tiles) {
    pauses.TakeIfDue();
    ForEachChunk(chunks, [&](int64_t chunk) {
      Memory memory;
      Pauses none;
      const int64_t first = tiles * chunk / chunks;
      int64_t tile = first + done[chunk];
      while (tile < tiles * (chunk + 1) / chunks && !pauses.IsDue()) run_tile(tile++, memory, none);
      done[chunk] = tile - first;
    });
  }
}

void Program::Run(std::span<void* const> arguments, const Numbers& numbers, Pauses pauses) const {
  const TeamScope team;
  Memory memory;
  Run(arguments, numbers, memory, pauses);
}

void Program::Run(std::span<void* const> arguments, const Numbers& numbers, Memory& memory,
                  Pauses& pauses) const {
  auto& [scratch_block, workspace, operands, tile_arguments] = memory;
  std::byte* const scratch = scratch_block.Reserve(numbers[scratch_bytes_]);
  constexpr size_t kUsualOperands = 16;
  operands.reserve(kUsualOperands);
  for (const Task& task : tasks_) {
    if (numbers[task.predicate] == 0) continue;
    if (task.overwrites_input) pauses = Pauses();
    pauses.TakeIfDue();
    const Timer::Lap lap(task.timer);
    operands.clear();
    for (const auto [argument, offset] :
         std::span(operands_).subspan(task.first_operand, task.operand_count)) {
      void* base = argument == Address::kScratch ? scratch : arguments[argument];
      operands.push_back(static_cast<std::byte*>(base) + numbers[offset]);
    }
    if (const auto* kernel = std::get_if<Kernel>(&task.action)) {
      kernel->Run(operands, numbers, workspace, pauses);
    } else if (const auto* repeat = std::get_if<Repeat>(&task.action)) {
      repeat->Run(operands, numbers, pauses);
    } else {
      const Executable& executable = std::get<ExecutableSource>(task.action).For(numbers);
      executable.Run(operands.data(), workspace.Reserve(executable.WorkspaceBytes()));
    }
  }
}

}  // namespace sotd::native

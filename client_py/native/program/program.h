#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/program/executable_source.h"
#include "client_py/native/program/kernel.h"
#include "client_py/native/program/pauses.h"
#include "client_py/native/program/profile.h"
#include "client_py/native/program/shared_object.h"

namespace sotd::native {

// A v1.Program, ready to run.
class Program {
 public:
  Program() = default;
  // Needs the GIL, and lets go of it while oneDNN generates code. `kernels` may be null, and must
  // outlive the program. `name` heads its profile.
  Program(const Message& program, size_t argument_count, const SharedObject* kernels,
          const std::string& name);

  // Needs no GIL. Throws BadIndex, and what a pause throws.
  void Run(std::span<void* const> arguments, const Numbers& numbers, Pauses pauses = {}) const;

 private:
  struct Address {
    static constexpr size_t kScratch = SIZE_MAX;

    size_t argument;
    Number offset;
  };
  // A v1.Repeat, but for its addresses.
  struct Repeat {
    Number count;
    std::vector<Number> strides;
    std::shared_ptr<const Program> body;

    void Run(std::span<void* const> arguments, const Numbers& numbers, Pauses& pauses) const;
  };
  // What a thread can use again from one run to the next.
  struct Memory {
    GrowingBlock scratch;
    GrowingBlock workspace;
    std::vector<void*> operands;
    std::vector<void*> tile_arguments;
  };
  using Action = std::variant<Kernel, ExecutableSource, Repeat>;
  struct Task {
    Action action;
    Number predicate;
    bool overwrites_input;
    size_t first_operand;
    size_t operand_count;
    Timer timer;
  };

  class TaskReader;

  void Run(std::span<void* const> arguments, const Numbers& numbers, Memory& memory,
           Pauses& pauses) const;

  std::vector<Task> tasks_;
  std::vector<Address> operands_;  // Of all tasks. A list for each would cost each a cache miss.
  Number scratch_bytes_ = 0;
};

}  // namespace sotd::native

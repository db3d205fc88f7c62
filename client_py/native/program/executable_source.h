#pragma once

#include <memory>
#include <string>
#include <variant>

#include "client_py/native/program/executable.h"
#include "client_py/native/program/onednn/convolution.h"
#include "client_py/native/program/onednn/matrix_product.h"
#include "client_py/native/program/size_expressions.h"

namespace sotd::native {

// Gives a task its executable. oneDNN generates code for fixed shapes and a fixed number of
// threads. Where the shapes vary from call to call, each thread keeps the executables that it used
// last. Needs no GIL.
class ExecutableSource {
 public:
  // Its shapes and strides are numbers.
  using Problem = std::variant<MatrixProduct, Convolution>;

  // Makes the executable at once, if it can.
  explicit ExecutableSource(const Problem& problem);

  // For this thread's team. The reference lasts until this thread next asks any source.
  const Executable& For(const Numbers& numbers) const;
  std::string Method() const;

 private:
  class ByTeamSize;

  const Executable& Recall(const Numbers& numbers) const;

  std::shared_ptr<const ByTeamSize> fixed_;
  std::shared_ptr<const Problem> varying_;
};

}  // namespace sotd::native

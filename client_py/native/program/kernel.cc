#include "client_py/native/program/kernel.h"

#include <algorithm>
#include <bit>

#include "client_py/native/program/threads.h"

namespace sotd::native {

Kernel::Kernel(const Message& kernel, const SharedObject& library)
    : function_(reinterpret_cast<Function*>(library.Find(kernel.Text("symbol")))),
      numbers_(kernel.Ints("numbers")),
      workspace_bytes_(kernel.Int("workspace_bytes")),
      most_parts_(kernel.Int("most_parts")) {}

void Kernel::Run(std::vector<void*>& operands, const Numbers& numbers,
                 GrowingBlock& workspace) const {
  for (const Number number : numbers_) operands.push_back(std::bit_cast<void*>(numbers[number]));
  const int64_t most_parts = numbers[most_parts_];
  const int64_t parts = most_parts > 1 ? std::min(most_parts, ThreadCount()) : 1;
  const int64_t bytes = numbers[workspace_bytes_];
  std::byte* const memory = workspace.Reserve(bytes * parts);
  ForEachPart(parts, [&](int64_t part) {
    if (!function_(operands.data(), memory + part * bytes, part, parts)) throw BadIndex();
  });
}

}  // namespace sotd::native

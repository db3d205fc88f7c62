// The input is a v1.Code, read as every Python's. Whatever decodes is assembled and verified too.

#include "sotd/v1/code.pb.h"
#include "tests/fuzz/wire_mutator.h"
#include "translator/bytecode/function.h"

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max, unsigned seed) {
  return sotd::fuzz::MutateWire(data, size, max, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace bytecode = sotd::bytecode;
  const google::protobuf::LogSilencer silencer;
  sotd::v1::Code code;
  if (!code.ParseFromArray(data, static_cast<int>(size))) return 0;
  for (const bytecode::Dialect& dialect : bytecode::AllDialects()) {
    const absl::StatusOr<bytecode::Function> function = Decode(dialect, code);
    if (!function.ok()) continue;
    Dump(*function);
    if (const auto again = Assemble(*function); again.ok()) Verify(dialect, *again).IgnoreError();
  }
  return 0;
}

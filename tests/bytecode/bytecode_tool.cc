// Serves the bytecode library and resume code to tests in any Python; see tests/support/tool.py.
//
// A message is a count of fields, then each with its length; numbers are 32 bits, in host order.
// A request is (command, magic, code, [point]). A reply is ("ok", results...) or (error).
#include <iostream>
#include <string>
#include <vector>

#include "base/digest.h"
#include "base/status_macros.h"
#include "sotd/v1/code.pb.h"
#include "translator/bytecode/fingerprint.h"
#include "translator/bytecode/function.h"
#include "translator/pycode/resume_code.h"
#include "translator/pycode/resume_points.h"

namespace sotd {
namespace {

using Fields = std::vector<std::string>;

uint32_t ReadNumber() {
  uint32_t number = 0;
  std::cin.read(reinterpret_cast<char*>(&number), sizeof(number));
  return number;
}

Fields ReadFields() {
  Fields fields(ReadNumber());
  for (std::string& field : fields) {
    field.resize(ReadNumber());
    std::cin.read(field.data(), std::ssize(field));
  }
  return fields;
}

void WriteNumber(uint32_t number) {
  std::cout.write(reinterpret_cast<const char*>(&number), sizeof(number));
}

void WriteFields(const Fields& fields) {
  WriteNumber(fields.size());
  for (const std::string& field : fields) {
    WriteNumber(field.size());
    std::cout << field;
  }
  std::cout.flush();
}

absl::StatusOr<bytecode::Function> DecodeBytes(const bytecode::Dialect& dialect,
                                               const std::string& bytes) {
  v1::Code code;
  if (!code.ParseFromString(bytes)) return absl::InvalidArgumentError("not a Code message");
  return Decode(dialect, code);
}

// Nested code too.
absl::StatusOr<std::string> Reassemble(const bytecode::Dialect& dialect, const std::string& bytes) {
  ASSIGN_OR_RETURN(bytecode::Function function, DecodeBytes(dialect, bytes));
  ASSIGN_OR_RETURN(v1::Code code, Assemble(std::move(function)));
  RETURN_IF_ERROR(Verify(dialect, code));
  for (v1::Constant& constant : *code.mutable_constants()) {
    if (!constant.has_code()) continue;
    ASSIGN_OR_RETURN(*constant.mutable_code()->mutable_code(),
                     Reassemble(dialect, constant.code().code()));
  }
  return code.SerializeAsString();
}

absl::StatusOr<Fields> Serve(const Fields& request) {
  const std::string& command = request.at(0);
  ASSIGN_OR_RETURN(const bytecode::Dialect* dialect,
                   bytecode::FindDialect(std::stoi(request.at(1))));
  if (command == "reassemble") {
    ASSIGN_OR_RETURN(std::string code, Reassemble(*dialect, request.at(2)));
    return Fields{"ok", std::move(code)};
  }
  ASSIGN_OR_RETURN(const bytecode::Function function, DecodeBytes(*dialect, request.at(2)));
  if (command == "dump") return Fields{"ok", Dump(function)};
  if (command == "fingerprint") {
    ASSIGN_OR_RETURN(std::string fingerprint, FingerprintOf(function));
    return Fields{"ok", std::move(fingerprint)};
  }

  v1::ResumePoint point;
  if (command != "resume" || !point.ParseFromString(request.at(3))) {
    return absl::InvalidArgumentError("not a request");
  }
  ASSIGN_OR_RETURN(const v1::ResumeCode resume, pycode::GenerateResumeCode(function, point));
  ASSIGN_OR_RETURN(const auto successors, pycode::SuccessorsOf(function, point));
  Fields reply = {"ok", resume.SerializeAsString()};
  for (const v1::ResumePoint& successor : successors) reply.push_back(CanonicalBytes(successor));
  return reply;
}

}  // namespace
}  // namespace sotd

int main() {
  std::ios::sync_with_stdio(false);
  for (sotd::Fields request; !(request = sotd::ReadFields()).empty();) {
    const absl::StatusOr<sotd::Fields> reply = sotd::Serve(request);
    sotd::WriteFields(reply.ok() ? *reply : sotd::Fields{reply.status().ToString()});
  }
}

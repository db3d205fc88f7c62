#pragma once

#include <exception>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sotd {

// Says where an error comes from, such as a flag, a variable or a line.
inline absl::Status WithSource(const std::string& source, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(source, ": ", status.message())};
}

// Turns an exception, which is a bug or a lack of memory, into the failure of one request.
template <typename Work>
auto CatchExceptions(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace sotd

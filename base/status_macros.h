#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                                     \
  do {                                                                                  \
    if (absl::Status sotd_status = (expression); !sotd_status.ok()) return sotd_status; \
  } while (false)

#define SOTD_JOIN_TOKENS(a, b) a##b
#define SOTD_JOIN(a, b) SOTD_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SOTD_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                             \
  if (!result.ok()) return std::move(result).status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  SOTD_ASSIGN_OR_RETURN(SOTD_JOIN(sotd_result_, __LINE__), target, expression)

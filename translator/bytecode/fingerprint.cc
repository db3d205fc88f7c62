#include "translator/bytecode/fingerprint.h"

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "sotd/v1/code.pb.h"

namespace sotd::bytecode {
namespace {

constexpr int kDeepestNesting = 16;

absl::Status AppendListing(const Function& function, int depth, std::string& text) {
  absl::StrAppend(&text, function.name, " ", function.argument_count, " ",
                  function.positional_only_count, " ", function.flags & ~kHasDocstring);
  for (const Slot& slot : function.slots) absl::StrAppend(&text, " ", slot.name);
  absl::StrAppend(&text, "\n", Dump(function));
  for (const Constant& constant : function.constants) {
    const auto* nested = constant.As<Constant::NestedCode>();
    if (nested == nullptr) continue;
    v1::Code code;
    if (depth == kDeepestNesting || !code.ParseFromString(*nested->bytes)) {
      return absl::InvalidArgumentError(function.name + " holds code that cannot be read");
    }
    ASSIGN_OR_RETURN(const Function inner, Decode(*function.dialect, code));
    RETURN_IF_ERROR(AppendListing(inner, depth + 1, text));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> FingerprintOf(const Function& function) {
  std::string text;
  RETURN_IF_ERROR(AppendListing(function, 0, text));
  return Hex(DigestOf(text).substr(0, 16));
}

}  // namespace sotd::bytecode

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace sotd::server {

// Without the spaces, line ends and quotes that env files leave around a value. Empty if unset.
std::string ReadVariable(const std::string& name);

// Sets the flags that are defined in the files for which `is_ours` holds. The command line comes
// before the environment (SOTD_NAME for --name), and that before the file of --config, whose lines
// are `name = value`. In a name, - is as good as _. An empty value in either of those two counts
// as none. A bad command line ends the process.
absl::Status ReadFlags(std::vector<std::string> arguments,
                       const std::function<bool(absl::string_view file)>& is_ours);

}  // namespace sotd::server

#include "client_py/native/plan/flags.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace sotd::native {
namespace {

// The tensor checker sets the first switch, and operator statistics the level.
constexpr auto kSwitchFlags = std::to_array<std::string_view>(
    {"check_nan_inf", "benchmark", "enable_unique_name", "log_memory_stats",
     "use_accuracy_compatible_kernel", "use_mkldnn", "use_onednn"});
constexpr std::string_view kLevelFlag = "low_precision_op_list";
// Above 1, the update from a sparse gradient treats absent rows differently.
constexpr std::string_view kParallelismFlag = "inner_op_parallelism";
constexpr auto kPathFlags = std::to_array<std::string_view>(
    {"dump_api_and_gradnode_python_stack_dir", "dump_api_python_stack_path",
     "dump_grad_node_forward_stack_path", "tensor_md5_checksum_output_path"});

// Set once, before any compiled plan is loaded.
struct Flags {
  bool are_found = false;
  std::array<const bool*, kSwitchFlags.size()> switches{};
  const int32_t* level = nullptr;
  const int32_t* parallelism = nullptr;
  std::array<const std::string*, kPathFlags.size()> paths{};
  bool (*decomposes_gradients)() = nullptr;
} paddles_flags;

// Each flag is a variable, `paddle_flags::FLAGS_name`. One that this Paddle lacks is off.
template <typename Type>
const Type* FlagNamed(void* library, std::string_view name) {
  const std::string variable = "FLAGS_" + std::string(name);
  const std::string symbol = "_ZN12paddle_flags" + std::to_string(variable.size()) + variable +
                             (std::is_same_v<Type, std::string> ? "B5cxx11E" : "E");
  static const Type* const off = new Type();
  const void* flag = dlsym(library, symbol.c_str());
  return flag != nullptr ? static_cast<const Type*>(flag) : off;
}

}  // namespace

void FindFlags(const char* library) {
  void* paddle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (paddle == nullptr) return;
  auto& [are_found, switches, level, parallelism, paths, decomposes_gradients] = paddles_flags;
  std::ranges::transform(kSwitchFlags, switches.begin(),
                         [&](std::string_view name) { return FlagNamed<bool>(paddle, name); });
  level = FlagNamed<int32_t>(paddle, kLevelFlag);
  parallelism = FlagNamed<int32_t>(paddle, kParallelismFlag);
  std::ranges::transform(kPathFlags, paths.begin(), [&](std::string_view name) {
    return FlagNamed<std::string>(paddle, name);
  });
  decomposes_gradients = reinterpret_cast<bool (*)()>(
      dlsym(paddle, "_ZN6paddle4prim15PrimCommonUtils18IsEagerPrimEnabledEv"));
  are_found = true;
}

bool AreKernelsWatched() {
  const auto& [are_found, switches, level, parallelism, paths, decomposes_gradients] =
      paddles_flags;
  if (!are_found) return false;
  // The flags lie far apart, and each is a cache miss. With no branch between them, those overlap.
  bool is_watched = *level != 0;
  is_watched |= *parallelism > 1;
  for (const bool* flag : switches) is_watched |= *flag;
  for (const std::string* path : paths) is_watched |= !path->empty();
  return (decomposes_gradients != nullptr && decomposes_gradients()) || is_watched;
}

}  // namespace sotd::native

#include "client_py/native/plan/flags.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sotd::native {
namespace {

// Set once, before any compiled plan is loaded.
struct Flags {
  std::vector<const bool*> switches;
  std::vector<const int32_t*> levels;
  std::vector<const std::string*> paths;
  bool (*decomposes_gradients)() = nullptr;
};
const Flags* found_flags = nullptr;

// Each flag is a variable, `paddle_flags::FLAGS_name`.
template <typename Type>
std::vector<const Type*> FlagsNamed(void* library, std::initializer_list<std::string_view> names) {
  std::vector<const Type*> flags;
  for (const std::string_view name : names) {
    const std::string variable = "FLAGS_" + std::string(name);
    const std::string symbol = "_ZN12paddle_flags" + std::to_string(variable.size()) + variable +
                               (std::is_same_v<Type, std::string> ? "B5cxx11E" : "E");
    if (const void* flag = dlsym(library, symbol.c_str())) {
      flags.push_back(static_cast<const Type*>(flag));
    }
  }
  return flags;
}

}  // namespace

void FindFlags(const char* library) {
  void* paddle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (paddle == nullptr) return;
  found_flags = new Flags{
      // The tensor checker sets the first, and operator statistics the level.
      .switches = FlagsNamed<bool>(
          paddle, {"check_nan_inf", "benchmark", "enable_unique_name", "log_memory_stats",
                   "use_accuracy_compatible_kernel", "use_mkldnn", "use_onednn"}),
      .levels = FlagsNamed<int32_t>(paddle, {"low_precision_op_list"}),
      .paths = FlagsNamed<std::string>(
          paddle, {"dump_api_and_gradnode_python_stack_dir", "dump_api_python_stack_path",
                   "dump_grad_node_forward_stack_path", "tensor_md5_checksum_output_path"}),
      .decomposes_gradients = reinterpret_cast<bool (*)()>(
          dlsym(paddle, "_ZN6paddle4prim15PrimCommonUtils18IsEagerPrimEnabledEv"))};
}

bool AreKernelsWatched() {
  if (found_flags == nullptr) return false;
  const auto& [switches, levels, paths, decomposes_gradients] = *found_flags;
  return std::ranges::any_of(switches, [](const bool* flag) { return *flag; }) ||
         std::ranges::any_of(levels, [](const int32_t* flag) { return *flag != 0; }) ||
         std::ranges::any_of(paths, [](const std::string* flag) { return !flag->empty(); }) ||
         (decomposes_gradients != nullptr && decomposes_gradients());
}

}  // namespace sotd::native

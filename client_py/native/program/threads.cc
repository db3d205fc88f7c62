#include "client_py/native/program/threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <exception>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>

#include "client_py/native/program/imports.h"

namespace sotd::native {
namespace {

struct OpenMp {
  void (*parallel)(void (*function)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*most_threads)() = [] { return 1; };
  void (*set_most_threads)(int count) = nullptr;
  int (*team_size)() = nullptr;
  int (*thread_number)() = nullptr;
  int (*paddles_most_threads)() = nullptr;  // If its kernels use another runtime.
  bool survives_forks = true;
};

// The fork may have come before this module was loaded.
bool WasForkedWithoutExec() {
  constexpr int kFieldsBeforeFlags = 6;
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  std::string text;
  std::getline(std::ifstream("/proc/self/stat"), text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> text;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

bool is_forked_child = WasForkedWithoutExec();
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

thread_local bool is_in_chunk = false;

// The runtime that a loaded library was bound to, or null.
void* OpenMpOf(const char* user) {
  void* const* slot = FindImport(user, "omp_get_max_threads");
  if (slot == nullptr) return nullptr;
  reinterpret_cast<int (*)()> (*slot)();  // In case it is bound lazily.
  Dl_info found{};
  return dladdr(*slot, &found) != 0 ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

// Paddle's kernels get Intel's runtime. So does oneDNN, unless a library that came before, such as
// PyTorch, has made GNU's global. Ours must be oneDNN's, since a chunk may call it.
OpenMp BindOpenMp() {
  void* paddles = OpenMpOf("libphi_core.so");
  void* library = OpenMpOf("libdnnl.so.3");
  if (library == nullptr) library = paddles;
  if (library == nullptr) return {};
  const auto bind = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    return function != nullptr;
  };
  // Intel's and LLVM's have GNU's entry points beside their own.
  OpenMp api = {.survives_forks = dlsym(library, "__kmpc_fork_call") != nullptr};
  const bool is_complete =
      bind(api.parallel, "GOMP_parallel") && bind(api.most_threads, "omp_get_max_threads") &&
      bind(api.set_most_threads, "omp_set_num_threads") &&
      bind(api.team_size, "omp_get_num_threads") && bind(api.thread_number, "omp_get_thread_num");
  if (paddles != nullptr && paddles != library) {
    api.paddles_most_threads = reinterpret_cast<int (*)()>(dlsym(paddles, "omp_get_max_threads"));
  }
  return is_complete ? api : OpenMp();
}

// Not a guarded static, whose lock a fork could catch held. Threads that race bind the same.
const OpenMp& TheOpenMp() {
  static std::atomic<const OpenMp*> api = nullptr;
  if (api == nullptr) api = new OpenMp(BindOpenMp());
  return *api;
}

}  // namespace

int64_t TeamSize() { return TheOpenMp().most_threads(); }

int64_t ThreadCount() { return is_in_chunk ? 1 : TeamSize(); }

TeamScope::TeamScope() {
  const OpenMp& api = TheOpenMp();
  const bool is_alone = is_forked_child && !api.survives_forks;
  if (!is_alone && api.paddles_most_threads == nullptr) return;
  size_before_ = api.most_threads();
  api.set_most_threads(is_alone ? 1 : api.paddles_most_threads());
}

TeamScope::~TeamScope() {
  if (size_before_ > 0) TheOpenMp().set_most_threads(size_before_);
}

void RunInParallel(int64_t chunks, void (*function)(const void*, int64_t), const void* context) {
  std::exception_ptr error;
  std::mutex error_mutex;
  // OpenMP may give fewer threads than it has.
  auto work = [&] {
    is_in_chunk = true;
    try {
      const int team_size = TheOpenMp().team_size();
      for (int64_t chunk = TheOpenMp().thread_number(); chunk < chunks; chunk += team_size) {
        function(context, chunk);
      }
    } catch (...) {
      const std::scoped_lock lock(error_mutex);
      error = std::current_exception();
    }
    is_in_chunk = false;
  };
  // The whole team wakes, since a change of its size is slow.
  TheOpenMp().parallel([](void* data) { (*static_cast<decltype(work)*>(data))(); }, &work, 0, 0);
  if (error) std::rethrow_exception(error);
}

}  // namespace sotd::native

#include "client_py/native/program/threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <exception>
#include <initializer_list>
#include <mutex>

namespace sotd::native {
namespace {

struct OpenMp {
  void (*parallel)(void (*function)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*most_threads)() = nullptr;
  int (*team_size)() = nullptr;
  int (*thread_number)() = nullptr;
};

// GNU's pool does not survive a fork.
bool is_forked_child = false;
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

thread_local bool is_in_part = false;

OpenMp BindOpenMp() {
  // Paddle loads both. Intel's comes first in its search order, and has GNU's entry points too.
  for (const char* name : {"libiomp5.so", "libgomp.so.1"}) {
    void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const auto bind = [&]<typename Function>(Function& function, const char* symbol) {
      function = reinterpret_cast<Function>(dlsym(library, symbol));
      return function != nullptr;
    };
    OpenMp api;
    if (bind(api.parallel, "GOMP_parallel") && bind(api.most_threads, "omp_get_max_threads") &&
        bind(api.team_size, "omp_get_num_threads") &&
        bind(api.thread_number, "omp_get_thread_num")) {
      return api;
    }
  }
  return {};
}

const OpenMp& TheOpenMp() {
  static const OpenMp kApi = BindOpenMp();
  return kApi;
}

}  // namespace

int64_t ThreadCount() {
  return is_forked_child || is_in_part || TheOpenMp().parallel == nullptr
             ? 1
             : TheOpenMp().most_threads();
}

void RunInParallel(int64_t parts, void (*function)(const void*, int64_t), const void* context) {
  std::exception_ptr error;
  std::mutex error_mutex;
  // OpenMP may give fewer threads than it has.
  auto work = [&] {
    is_in_part = true;
    try {
      const int team_size = TheOpenMp().team_size();
      for (int64_t part = TheOpenMp().thread_number(); part < parts; part += team_size) {
        function(context, part);
      }
    } catch (...) {
      const std::scoped_lock lock(error_mutex);
      error = std::current_exception();
    }
    is_in_part = false;
  };
  // The whole team wakes, since a change of its size is slow.
  TheOpenMp().parallel([](void* data) { (*static_cast<decltype(work)*>(data))(); }, &work, 0, 0);
  if (error) std::rethrow_exception(error);
}

}  // namespace sotd::native

#include "client_py/native/program/onednn/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>

#include "client_py/native/program/onednn/primitive.h"

namespace sotd::native::onednn {
namespace {

std::atomic<const Api*> bound_api = nullptr;

std::mutex fork_mutex;
[[maybe_unused]] const int kHoldsForks = pthread_atfork(
    [] { fork_mutex.lock(); }, [] { fork_mutex.unlock(); }, [] { fork_mutex.unlock(); });

const Api* BindApi() {
  void* library = dlopen("libdnnl.so.3", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  auto api = std::make_unique<Api>();
  bool complete = true;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    complete = complete && function != nullptr;
  };
#define SOTD_BIND_FUNCTION(name) bind(api->name, "dnnl_" #name);
  SOTD_ONEDNN_FUNCTIONS(SOTD_BIND_FUNCTION)
#undef SOTD_BIND_FUNCTION
  if (!complete || api->engine_create(&api->engine, dnnl_cpu, 0) != dnnl_success) return nullptr;
  return api.release();
}

}  // namespace

bool IsAvailable() {
  if (bound_api != nullptr) return true;
  const auto lock = LockAgainstFork();
  if (bound_api == nullptr) bound_api = BindApi();
  return bound_api != nullptr;
}

const Api& Library() {
  if (!IsAvailable()) throw std::runtime_error("this Paddle has not loaded oneDNN 3");
  return *bound_api;
}

void Check(dnnl_status_t status, const char* action) {
  if (status == dnnl_success) return;
  throw std::runtime_error(std::string("oneDNN could not ") + action + ": " +
                           Library().status2str(status));
}

std::unique_lock<std::mutex> LockAgainstFork() { return std::unique_lock(fork_mutex); }

}  // namespace sotd::native::onednn

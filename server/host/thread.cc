#include "server/host/thread.h"

#include <cstring>

#include "absl/strings/str_cat.h"

namespace sotd::server {

absl::StatusOr<std::unique_ptr<Thread>> Thread::Start(std::function<void()> body) {
  constexpr size_t kStackBytes = 64 << 20;
  std::unique_ptr<Thread> thread(new Thread(std::move(body)));
  const auto run = [](void* self) -> void* {
    static_cast<Thread*>(self)->body_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t handle{};
  const int error = pthread_create(&handle, &attributes, run, thread.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    return absl::AbortedError(
        absl::StrCat("the daemon has no thread left: ", std::strerror(error)));
  }
  thread->handle_ = handle;
  return thread;
}

Thread::~Thread() {
  if (handle_.has_value()) pthread_join(*handle_, nullptr);
}

}  // namespace sotd::server

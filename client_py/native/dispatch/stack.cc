#include "client_py/native/dispatch/stack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <new>
#include <optional>

namespace sotd::native {
namespace {

// The half that is left to the deepest call is a whole stack of the usual size.
constexpr size_t kFreshStackBytes = size_t{16} << 20;

struct StackBounds {
  void* bottom = nullptr;
  size_t size = 0;
};

thread_local std::optional<StackBounds> present_stack;

// From 3.14, Python watches the stack pointer itself. Its first release cannot be told of another.
auto* StackProtector() {
  void* function = dlsym(RTLD_DEFAULT, "PyUnstable_ThreadState_SetStackProtection");
  return reinterpret_cast<int (*)(PyThreadState*, void*, size_t)>(function);
}

// Empty if the thread must not leave it.
StackBounds StackOfThread() {
  StackBounds stack;
  if (PY_MINOR_VERSION >= 14 && StackProtector() == nullptr) return stack;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &stack.bottom, &stack.size);
    pthread_attr_destroy(&attributes);
  }
  return stack;
}

void SetPresentStack(StackBounds stack) {
  present_stack = stack;
  if (PY_MINOR_VERSION >= 14) StackProtector()(PyThreadState_Get(), stack.bottom, stack.size);
}

class FreshStack {
 public:
  FreshStack()
      : bottom_(mmap(nullptr, kFreshStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)),
        outer_(present_stack.value_or(StackBounds())) {
    if (bottom_ == MAP_FAILED) throw std::bad_alloc();
    mprotect(bottom_, getpagesize(), PROT_NONE);
    SetPresentStack({bottom_, kFreshStackBytes});
  }
  FreshStack(const FreshStack&) = delete;
  FreshStack& operator=(const FreshStack&) = delete;
  ~FreshStack() {
    SetPresentStack(outer_);
    munmap(bottom_, kFreshStackBytes);
  }

  // Null if `body` has raised.
  PyObject* Run(const std::function<Ref()>& body) {
    body_ = &body;
    starting_ = this;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = bottom_, .ss_size = kFreshStackBytes};
    callee.uc_link = &caller_;
    makecontext(&callee, Start, 0);
    swapcontext(&caller_, &callee);
    std::fesetenv(&float_modes_);
    return result_;
  }

 private:
  static void Start() {
    FreshStack& self = *starting_;
    self.result_ = Guarded(*self.body_);
    // The switch back would undo what the call has done to these.
    pthread_sigmask(SIG_SETMASK, nullptr, &self.caller_.uc_sigmask);
    std::fegetenv(&self.float_modes_);
  }

  static inline thread_local FreshStack* starting_ = nullptr;

  void* bottom_;
  StackBounds outer_;
  const std::function<Ref()>* body_ = nullptr;
  PyObject* result_ = nullptr;
  ucontext_t caller_{};
  std::fenv_t float_modes_{};
};

}  // namespace

bool IsStackHalfUsed() {
  std::optional<StackBounds>& stack = present_stack;
  if (!stack) stack = StackOfThread();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here - reinterpret_cast<uintptr_t>(stack->bottom) < stack->size / 2;
}

// Not inlined, since its two contexts would swell the frame of every captured call.
[[gnu::noinline]] Ref RunOnFreshStack(const std::function<Ref()>& body) {
  return Ref::Checked(FreshStack().Run(body));
}

}  // namespace sotd::native

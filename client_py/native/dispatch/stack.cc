#include "client_py/native/dispatch/stack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <cstddef>
#include <new>
#include <optional>

namespace sotd::native {
namespace {

// The half that is left to the deepest call is a whole stack of the usual size.
constexpr size_t kFreshStackBytes = size_t{16} << 20;
constexpr int kStackMapping = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;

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

// Unlike a fresh stack, this lets `greenlet` switch: it copies all that lies between two frames.
// The memory is never unmapped, since a greenlet that sleeps will come back to the same addresses.
bool Lengthen(StackBounds stack) {
  void* wanted = static_cast<std::byte*>(stack.bottom) - kFreshStackBytes;
  // Linux keeps a stack away from the memory below it, unless that is a stack too.
  void* found = mmap(wanted, kFreshStackBytes, PROT_READ | PROT_WRITE,
                     kStackMapping | MAP_GROWSDOWN | MAP_FIXED_NOREPLACE, -1, 0);
  if (found == wanted) {
    SetPresentStack({wanted, stack.size + kFreshStackBytes});
  } else if (found != MAP_FAILED) {  // Before 4.17, Linux takes the address for a hint.
    munmap(found, kFreshStackBytes);
  }
  return found == wanted;
}

class FreshStack {
 public:
  FreshStack()
      : bottom_(mmap(nullptr, kFreshStackBytes, PROT_READ | PROT_WRITE, kStackMapping, -1, 0)),
        outer_(present_stack.value_or(StackBounds())) {
    if (bottom_ == MAP_FAILED) throw std::bad_alloc();
    const size_t guard = getpagesize();
    mprotect(bottom_, guard, PROT_NONE);
    SetPresentStack({static_cast<std::byte*>(bottom_) + guard, kFreshStackBytes - guard});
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

bool EnsureStack() {
  std::optional<StackBounds>& stack = present_stack;
  if (!stack) stack = StackOfThread();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t left = here - reinterpret_cast<uintptr_t>(stack->bottom);
  return left >= std::min(stack->size, kFreshStackBytes) / 2 || Lengthen(*stack);
}

// Not inlined, since its two contexts would swell the frame of every captured call.
[[gnu::noinline]] Ref RunOnFreshStack(const std::function<Ref()>& body) {
  return Ref::Checked(FreshStack().Run(body));
}

}  // namespace sotd::native

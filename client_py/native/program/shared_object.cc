#include "client_py/native/program/shared_object.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace sotd::native {
namespace {

class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("sotd-kernels", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  void Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written >= 0) {
        bytes.remove_prefix(written);
      } else if (errno != EINTR) {
        throw std::system_error(errno, std::generic_category(), "writing kernels");
      }
    }
  }

  // A debugger opens the path too, in its own process. Through /proc/self/fd it would get one of
  // its own pipes, and wait for good; through the folder of this thread it gets nothing.
  //
  // The loader takes two libraries of one path for the same, and descriptors are reused. So each
  // path is spelled differently: a serial number in binary, as "./" and "/".
  std::string UniquePath() const {
    static std::atomic<uint64_t> serial = 0;
    const std::string thread = std::filesystem::read_symlink("/proc/thread-self").filename();
    std::string path = "/proc/self/task/" + thread + "/fd/";
    for (uint64_t bits = ++serial; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
    return path + std::to_string(descriptor_);
  }

 private:
  int descriptor_;
};

}  // namespace

SharedObject::SharedObject(std::string_view bytes) {
  const MemoryFile file;
  file.Write(bytes);
  handle_ = dlopen(file.UniquePath().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

SharedObject::~SharedObject() { dlclose(handle_); }

void* SharedObject::Find(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr) throw std::runtime_error("no kernel is named " + symbol);
  return address;
}

}  // namespace sotd::native

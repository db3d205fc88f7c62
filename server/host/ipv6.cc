#include "server/host/ipv6.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "server/host/descriptor.h"
#include "server/host/system_error.h"

namespace sotd::server {
namespace {

// Zero unless it listens, and is of that family. Both kinds of address start alike.
int ListeningPortOf(int descriptor, int family) {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  int listens = 0;
  socklen_t flag_size = sizeof(listens);
  getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  return listens != 0 && address.sin6_family == family ? ntohs(address.sin6_port) : 0;
}

}  // namespace

absl::StatusOr<int> MoveListenerToIpv6(int loopback_port, const std::string& address) {
  const size_t end = address.rfind("]:");
  const addrinfo hints = {
      .ai_flags = AI_NUMERICHOST, .ai_family = AF_INET6, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (end == std::string::npos ||
      getaddrinfo(address.substr(1, end - 1).c_str(), address.substr(end + 2).c_str(), &hints,
                  &found) != 0) {
    return absl::InvalidArgumentError(address + " is no IPv6 address");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  const Descriptor listener(socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    return SystemError("listen at", address);
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    if (ListeningPortOf(descriptor, AF_INET) == loopback_port &&
        dup3(listener.get(), descriptor, O_CLOEXEC) >= 0)
      return ListeningPortOf(descriptor, AF_INET6);
  }
  return SystemError("listen at", address);
}

}  // namespace sotd::server

#include "cli/commands/serve/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <nss.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace heapsift::cli {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses Resolve(const std::string& host, int port) {
  // The two sources that are built into glibc. For any other in nsswitch.conf,
  // a static program would load a module that was made for another glibc.
  __nss_configure_lookup("hosts", "files dns");
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  // An image may have no /etc/hosts, and DNS has no say in this name.
  const char* name =
      absl::EqualsIgnoreCase(host, "localhost") ? "127.0.0.1" : host.c_str();
  if (getaddrinfo(name, absl::StrCat(port).c_str(), &hints, &found) != 0) {
    found = nullptr;
  }
  return {found, freeaddrinfo};
}

// Returns -1 and leaves errno on failure.
int ListenOn(const addrinfo& address) {
  const int fd = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return -1;
  const int on = 1;
  const int off = 0;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.ai_family == AF_INET6) {
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (bind(fd, address.ai_addr, address.ai_addrlen) == 0 &&
      listen(fd, SOMAXCONN) == 0) {
    return fd;
  }
  const int error = errno;
  close(fd);
  errno = error;
  return -1;
}

}  // namespace

absl::StatusOr<int> Listen(const ListenAddress& address) {
  std::string cause = "unknown host";
  const Addresses found = Resolve(address.host, address.port);
  for (const addrinfo* next = found.get(); next != nullptr;
       next = next->ai_next) {
    if (const int fd = ListenOn(*next); fd >= 0) return fd;
    cause = std::strerror(errno);
  }
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", address.ToString(), ": ", cause,
                   "; choose another address with --listen"));
}

ListenAddress LocalAddress(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  char service[NI_MAXSERV] = "";
  int port = 0;
  if (getsockname(socket, address, &size) != 0 ||
      getnameinfo(address, size, host, sizeof host, service, sizeof service,
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0 ||
      !absl::SimpleAtoi(service, &port)) {
    return {};
  }
  return {host, port};
}

}  // namespace heapsift::cli

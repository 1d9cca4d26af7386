#include "cli/serve/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <nss.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <exception>
#include <memory>
#include <string>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/serve/limits.h"
#include "cli/text.h"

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

// Only here is a socket closed, so no other thread can meet a reused number.
Connections::Entry::~Entry() {
  if (thread.joinable()) thread.join();
  close(client.socket);
}

Connections::~Connections() {
  for (Entry& entry : entries_) entry.client.state = Client::kDropped;
}

bool Connections::DropSlowest() {
  const auto slowest = std::ranges::find_if(entries_, [](Entry& entry) {
    return entry.client.TryChange(Client::kSlow, Client::kDropped);
  });
  if (slowest == entries_.end()) return false;
  shutdown(slowest->client.socket, SHUT_RDWR);
  entries_.erase(slowest);
  return true;
}

void Connections::CloseFinished() {
  entries_.remove_if([](const Entry& entry) { return entry.done.load(); });
}

void Connections::Add(int socket) {
  CloseFinished();
  if (entries_.size() >= most_ && !DropSlowest()) {
    // Those that have just come have had no time to prove slow.
    std::this_thread::sleep_until(last_added_ + 2 * kPause);
    CloseFinished();
  }
  if (entries_.size() >= most_ && !DropSlowest()) {
    Refuse(socket, absl::StrCat("the server is busy with ", most_,
                                " other requests; try again later"));
    close(socket);
    return;
  }
  last_added_ = std::chrono::steady_clock::now();
  Entry& entry = entries_.emplace_back(socket);
  try {
    entry.thread = std::thread([this, &entry] {
      try {
        AnswerConnection(entry.client, handler_);
      } catch (const std::exception& error) {
        PrintMessage(absl::StrCat("dropped a request: ", error.what()));
      }
      shutdown(entry.client.socket, SHUT_RDWR);
      entry.done = true;
    });
  } catch (const std::system_error&) {
    Refuse(socket, "the server cannot start another thread; try again later");
    entries_.pop_back();
  }
}

}  // namespace heapsift::cli

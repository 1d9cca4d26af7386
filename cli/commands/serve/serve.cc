#include "cli/commands/serve/serve.h"

#include <httplib.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "cli/commands/serve/routes.h"
#include "cli/exit_status.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Beyond those that ?seconds= requests can hold.
constexpr int kScrapeThreads = 16;

// Empty if unknown.
std::string BoundHost(int listener) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  if (getsockname(listener, address, &size) == 0) {
    getnameinfo(address, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
  }
  return host;
}

bool IsLoopback(const std::string& numeric_host) {
  return numeric_host.starts_with("127.") || numeric_host == "::1" ||
         numeric_host.starts_with("::ffff:127.");
}

// Replaces a name with its address, and a port of 0 with the one chosen.
absl::Status Bind(httplib::Server& server, ListenAddress& address) {
  int listener = -1;
  // Not httplib's SO_REUSEPORT, with which two servers would share the port.
  server.set_socket_options([&listener](int fd) {
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = fd;
  });
  int port = address.port;
  if (port == 0) {
    port = server.bind_to_any_port(address.host);
  } else if (!server.bind_to_port(address.host, port)) {
    port = -1;
  }
  const int error = errno;
  server.set_socket_options(nullptr);
  if (port < 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address.ToString(), ": ",
                     listener < 0 ? "unknown host" : std::strerror(error),
                     "; choose another address with --listen"));
  }
  // httplib's backlog of 5 would delay a burst of scrapes by seconds.
  listen(listener, SOMAXCONN);
  address = {BoundHost(listener), port};
  return absl::OkStatus();
}

// Returns false if the server ended by itself.
bool ServeUntilSignal(httplib::Server& server, Profiles& profiles,
                      const sigset_t& signals) {
  std::atomic<bool> ended = false;
  std::thread listener([&] {
    server.listen_after_bind();
    ended = true;
    kill(getpid(), SIGTERM);
  });
  int signal = 0;
  sigwait(&signals, &signal);
  const bool asked_to_stop = !ended;
  // stop() does nothing until the server has started.
  while (!ended && !server.is_running()) std::this_thread::yield();
  profiles.StopWaiting();
  server.stop();
  listener.join();
  return asked_to_stop;
}

}  // namespace

int Serve(const ServeOptions& options) {
  absl::StatusOr<ListenAddress> address = ParseListenAddress(options.listen);
  if (!address.ok()) return Fail(address.status(), kUsageError);
  Processes processes(options.target, options.ledger_dir);
  std::string subject = "every profiled process";
  if (!processes.offers_all()) {
    const absl::StatusOr<SharedLedger> ledger = processes.Find(0);
    if (!ledger.ok()) return Fail(ledger.status());
    subject =
        absl::StrCat((*ledger)->program(), " (pid ", (*ledger)->pid(), ")");
  }

  // Before any thread starts, so that only sigwait receives them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  Profiles profiles(processes);
  httplib::Server server;
  server.new_task_queue = [] {
    return new httplib::ThreadPool(kMaxWaitingRequests + kScrapeThreads);
  };
  // An idle connection would hold a thread.
  server.set_keep_alive_max_count(1);
  if (const absl::Status bound = Bind(server, *address); !bound.ok())
    return Fail(bound);
  AddRoutes(server, processes, profiles, IsLoopback(address->host));
  PrintMessage(absl::StrCat("serving ", subject, " at http://",
                            address->ToString(), "/debug/pprof/",
                            processes.offers_all() ? "" : "heap"));
  if (ServeUntilSignal(server, profiles, signals)) return 0;
  PrintMessage("the server can no longer accept connections");
  return kFailure;
}

}  // namespace heapsift::cli

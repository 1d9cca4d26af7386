#include "cli/serve/serve.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cli/serve/http.h"
#include "cli/serve/limits.h"
#include "cli/serve/listener.h"
#include "cli/serve/processes.h"
#include "cli/serve/profiles.h"
#include "cli/serve/request.h"
#include "cli/serve/routes.h"
#include "cli/sources/targets.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Takes all the descriptors that we may have. Most are for ledgers and symbols.
size_t ConnectionsThatFit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised = {limit.rlim_max, limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return std::clamp<size_t>(limit.rlim_cur / 4, 1, kMostConnections);
}

bool IsLoopback(const std::string& numeric_host) {
  return numeric_host.starts_with("127.") || numeric_host == "::1" ||
         numeric_host.starts_with("::ffff:127.");
}

// Returns once the listener has been shut down or has broken.
void AnswerConnections(int listener, const HttpHandler& handler) {
  constexpr int kTidyMillis = 500;
  Connections connections(handler, ConnectionsThatFit());
  while (true) {
    connections.CloseFinished();
    if (pollfd next = {listener, POLLIN, 0}; poll(&next, 1, kTidyMillis) == 0)
      continue;
    const int connection = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0) {
      if (errno == EINVAL || errno == EBADF || errno == EPERM) return;
      // A client has left, or descriptors are short for now.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    connections.Add(connection);
  }
}

// Returns false if the server ended by itself.
bool ServeUntilSignal(int listener, const HttpHandler& handler,
                      Profiles& profiles, const sigset_t& signals) {
  std::atomic<bool> ended = false;
  const std::jthread acceptor([&] {
    AnswerConnections(listener, handler);
    ended = true;
    kill(getpid(), SIGTERM);
  });
  // Runs before the thread is joined.
  const absl::Cleanup stop = [&] {
    profiles.StopWaiting();
    shutdown(listener, SHUT_RDWR);
  };
  int signal = 0;
  sigwait(&signals, &signal);
  return !ended;
}

}  // namespace

int Serve(const ServeOptions& options) {
  const absl::StatusOr<ListenAddress> address =
      ParseListenAddress(options.listen);
  if (!address.ok()) return ExitStatus(address.status(), kUsageError);
  const absl::StatusOr<ResolvedName> target =
      ResolveName(options.target, options.ledger_dir, /*tree=*/false);
  if (!target.ok()) return ExitStatus(target.status());
  Processes processes(target->target, options.ledger_dir);
  std::string subject = "every profiled process";
  if (!processes.offers_all()) {
    const absl::StatusOr<SharedLedger> ledger = processes.Find(0);
    if (!ledger.ok()) return ExitStatus(ledger.status());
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
  const absl::StatusOr<int> listener = Listen(*address);
  if (!listener.ok()) return ExitStatus(listener.status());
  const absl::Cleanup close_listener = [&] { close(*listener); };
  const ListenAddress bound = LocalAddress(*listener);
  const HttpHandler routes =
      MakeRoutes(processes, profiles, IsLoopback(bound.host));
  PrintMessage(absl::StrCat("serving ", subject, " at http://",
                            bound.ToString(), "/debug/pprof/",
                            processes.offers_all() ? "" : "heap"));
  if (ServeUntilSignal(*listener, routes, profiles, signals)) return 0;
  PrintMessage("the server can no longer accept connections");
  return kFailure;
}

}  // namespace heapsift::cli

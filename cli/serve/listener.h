// A listening TCP socket, whose connections each get a thread, up to a limit.

#ifndef HEAPSIFT_CLI_SERVE_LISTENER_H_
#define HEAPSIFT_CLI_SERVE_LISTENER_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <list>
#include <thread>

#include "absl/status/statusor.h"
#include "cli/serve/http.h"
#include "cli/serve/request.h"

namespace heapsift::cli {

// Returns the socket, which the caller must close.
absl::StatusOr<int> Listen(const ListenAddress& address);

// For one thread's use.
class Connections {
 public:
  // `handler` must outlive this.
  Connections(const HttpHandler& handler, size_t most)
      : handler_(handler), most_(most) {}
  // Drops the clients that are being waited for, and lets the others finish.
  ~Connections();

  // Takes over `socket`. At the limit, the client that has kept us waiting
  // longest makes room. If there is none, this one is refused.
  void Add(int socket);
  void CloseFinished();

 private:
  struct Entry {
    explicit Entry(int socket) : client{socket} {}
    ~Entry();

    Client client;
    std::atomic<bool> done = false;
    std::thread thread;
  };

  bool DropSlowest();

  const HttpHandler& handler_;
  const size_t most_;
  std::chrono::steady_clock::time_point last_added_;
  std::list<Entry> entries_;  // The oldest first.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_LISTENER_H_

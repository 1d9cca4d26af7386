// A real Redis server on loopback.

#ifndef TESTS_HARNESS_REDIS_SERVER_H_
#define TESTS_HARNESS_REDIS_SERVER_H_

#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift::test {

// A TCP port on 127.0.0.1 that is kept free for a server of ours.
int FreeLoopbackPort();

// Debian 13's does, and so stays on jemalloc. Debian 12's does not.
bool RedisCallsMallocx();

class RedisServer {
 public:
  // Starts redis-server and waits until it is ready; throws if it fails. The
  // server takes its environment and directory from `launcher`, whose argv is
  // empty or a wrapper such as {"heapsift", "run", "--"}.
  explicit RedisServer(const Command& launcher);

  int port() const { return port_; }
  const Process& process() const { return process_; }

  // Runs redis-cli and returns the reply.
  std::string Call(const std::vector<std::string>& arguments) const;

  // Runs redis-benchmark; throws if it fails.
  void Benchmark(const std::vector<std::string>& arguments,
                 std::chrono::seconds time_limit = kDefaultTimeLimit) const;

  // Asks for a clean exit, and waits for it.
  Outcome Stop() const;

 private:
  Command Client(const std::string& program,
                 const std::vector<std::string>& arguments) const;

  int port_;
  Process process_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_REDIS_SERVER_H_

// A real nginx on loopback. It daemonizes, and under root its workers change
// user.

#ifndef TESTS_HARNESS_NGINX_SERVER_H_
#define TESTS_HARNESS_NGINX_SERVER_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {

// Two workers answer every request with "worker=PID;".
class NginxServer {
 public:
  // A worker holds one buffer for each request that it is reading. Nothing else
  // in nginx has this size.
  static constexpr int64_t kBufferBytes = 200'000;

  // The server takes its environment and directory from `launcher`.
  explicit NginxServer(Command launcher);
  ~NginxServer();
  NginxServer(const NginxServer&) = delete;
  NginxServer& operator=(const NginxServer&) = delete;

  int port() const { return port_; }
  pid_t master() const { return master_; }
  std::string ErrorLog() const { return ReadFile(prefix_.Path("error.log")); }

  // Returns whether the master exited with success.
  bool Stop() const;

 private:
  ScratchDirectory prefix_;
  int port_ = FreeLoopbackPort();
  pid_t master_ = 0;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_NGINX_SERVER_H_

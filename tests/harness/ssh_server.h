// A real sshd on loopback, which accepts one new key. It needs root.

#ifndef TESTS_HARNESS_SSH_SERVER_H_
#define TESTS_HARNESS_SSH_SERVER_H_

#include <memory>
#include <string>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {

class SshServer {
 public:
  // `launcher` gives the environment and the directory. Throws if it fails.
  explicit SshServer(Command launcher);

  const Process& process() const { return *process_; }
  // Logs in, and runs `command`.
  Outcome Run(const std::string& command) const;

 private:
  ScratchDirectory files_;
  std::string key_ = files_.Path("key");
  std::string port_ = std::to_string(FreeLoopbackPort());
  std::unique_ptr<Process> process_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_SSH_SERVER_H_

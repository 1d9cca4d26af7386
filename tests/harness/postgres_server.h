// A real PostgreSQL server on loopback, with a new database. It needs root.

#ifndef TESTS_HARNESS_POSTGRES_SERVER_H_
#define TESTS_HARNESS_POSTGRES_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {

class PostgresServer {
 public:
  static bool CanStart();

  // Under the shim, unless `environment` preloads another library, or none.
  // Throws if it fails.
  explicit PostgresServer(const Environment& environment = {});
  // NOLINTNEXTLINE(bugprone-exception-escape): a failure should end the test.
  ~PostgresServer();
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;

  pid_t pid() const { return process_->pid(); }
  const Process& process() const { return *process_; }
  // Such as psql or pgbench, set to connect.
  Command Client(const std::string& program,
                 const std::vector<std::string>& arguments) const;

 private:
  ScratchDirectory files_;
  std::string port_ = std::to_string(FreeLoopbackPort());
  std::unique_ptr<Process> process_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_POSTGRES_SERVER_H_

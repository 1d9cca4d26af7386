#include "tests/harness/postgres_server.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr char kVersions[] = "/usr/lib/postgresql";

std::string ProgramPath(const std::string& name) {
  return ListDirectory(kVersions).back() + "/bin/" + name;
}

Command AsPostgres(Command command) {
  command.before_exec = [user = *getpwnam("postgres")] {
    if (setgid(user.pw_gid) != 0 || setuid(user.pw_uid) != 0) _exit(126);
  };
  return command;
}

}  // namespace

bool PostgresServer::CanStart() {
  return geteuid() == 0 && std::filesystem::exists(kVersions);
}

PostgresServer::PostgresServer(const Environment& environment) {
  ShareWithAllUsers(files_.path());
  const std::string data = files_.Path("data");
  OutputOf(AsPostgres(
      {.argv = {ProgramPath("initdb"), "--no-sync", "-A", "trust", data},
       .directory = files_.path()}));
  Command command = {.argv = {ProgramPath("postgres"), "-D", data, "-h",
                              "127.0.0.1", "-p", port_, "-k", "", "-F"},
                     .environment = environment,
                     .directory = files_.path()};
  std::string& preload =
      command.environment.emplace("LD_PRELOAD", ShimPath()).first->second;
  if (!preload.empty()) {
    // Where its user can read it.
    std::filesystem::copy_file(preload, files_.Path("libheapsift.so"));
    preload = files_.Path("libheapsift.so");
  }
  command.environment.emplace("HEAPSIFT_LEDGER_DIR", files_.path());
  process_ = std::make_unique<Process>(AsPostgres(command));
  WaitUntil([&] {
    return process_->err().find("ready to accept") != std::string::npos ||
           !process_->Running();
  });
  if (!process_->Running()) throw std::runtime_error(process_->err());
}

// Its children leave its process group, so they must be asked to end.
// NOLINTNEXTLINE(bugprone-exception-escape): a failure should end the test.
PostgresServer::~PostgresServer() {
  process_->Signal(SIGQUIT);
  process_->Wait();
}

Command PostgresServer::Client(
    const std::string& program,
    const std::vector<std::string>& arguments) const {
  Command command = {
      .argv = {ProgramPath(program), "-h", "127.0.0.1", "-p", port_},
      .environment = {{"PGUSER", "postgres"}, {"PGDATABASE", "postgres"}}};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace heapsift::test

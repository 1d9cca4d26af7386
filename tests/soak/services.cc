#include "tests/soak/services.h"

#include <csignal>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tests/harness/files.h"
#include "tests/harness/nginx_server.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/redis_server.h"
#include "tests/harness/ssh_server.h"
#include "tests/soak/scripts.h"

namespace heapsift::test {
namespace {

void Require(bool holds, const std::string& evidence) {
  if (!holds) throw std::runtime_error(evidence);
}

std::string ErrorsOfSuccess(const Outcome& outcome) {
  Require(outcome.ok(), testing::PrintToString(outcome));
  return outcome.err;
}

std::string ErrorsAfterTermination(const Process& process) {
  process.Signal(SIGTERM);
  return ErrorsOfSuccess(process.Wait());
}

void RequestForASecond(int port) {
  const std::string report =
      OutputOf({.argv = {"wrk", "-t1", "-c20", "-d1",
                         "http://127.0.0.1:" + std::to_string(port)}});
  Require(report.find(" 0 requests") == std::string::npos &&
              report.find("Non-2xx") == std::string::npos,
          report);
}

class Redis : public Service {
 public:
  explicit Redis(const Command& launcher) : server_(launcher) {}

  pid_t pid() const override { return server_.process().pid(); }

  void Work() override {
    server_.Call({"bgsave", "schedule"});
    server_.Benchmark({"-q", "-c", "20", "-P", "16", "-n", "48000", "-r",
                       "20000", "-d", "200", "-t",
                       "set,get,lpush,lpop,hset,zadd"});
    // Another thread frees them.
    server_.Call({"unlink", "mylist", "myhash", "myzset"});
    const std::string status = server_.Call({"info", "persistence"});
    Require(status.find("rdb_last_bgsave_status:ok") != std::string::npos,
            server_.process().out());
  }

  std::string Stop() override { return ErrorsOfSuccess(server_.Stop()); }

 private:
  RedisServer server_;
};

class Nginx : public Service {
 public:
  explicit Nginx(const Command& launcher) : server_(launcher) {}

  pid_t pid() const override { return server_.master(); }

  void Work() override {
    RequestForASecond(server_.port());
    // Replaces the workers.
    kill(pid(), SIGHUP);
  }

  std::string Stop() override {
    Require(server_.Stop(), server_.ErrorLog());
    return server_.ErrorLog();
  }

 private:
  NginxServer server_;
};

class Sshd : public Service {
 public:
  explicit Sshd(const Command& launcher) : server_(launcher) {}

  pid_t pid() const override { return server_.process().pid(); }

  void Work() override {
    for (int i = 0; i < 10; ++i) {
      const Outcome login = server_.Run("echo in");
      Require(login.out == "in\n", testing::PrintToString(login));
    }
  }

  std::string Stop() override {
    return ErrorsAfterTermination(server_.process());
  }

 private:
  SshServer server_;
};

class Postgres : public Service {
 public:
  explicit Postgres(const Command& launcher) : server_(launcher.environment) {
    OutputOf(server_.Client("pgbench", {"-i", "-q"}));
  }

  pid_t pid() const override { return server_.pid(); }

  // With a new process for each transaction.
  void Work() override {
    OutputOf(server_.Client("pgbench", {"-C", "-c", "8", "-T", "1"}));
  }

  std::string Stop() override {
    return ErrorsAfterTermination(server_.process());
  }

 private:
  PostgresServer server_;
};

class Gunicorn : public Service {
 public:
  explicit Gunicorn(Command launcher) {
    WriteFile(launcher.directory + "/web_app.py", kFlaskScript);
    // Workers are replaced all the time.
    launcher.argv = {"gunicorn",
                     "--preload",
                     "--workers=2",
                     "--threads=4",
                     "--max-requests=2000",
                     "--max-requests-jitter=1000",
                     "--bind=127.0.0.1:" + std::to_string(port_),
                     "web_app:app"};
    process_ = std::make_unique<Process>(launcher);
    Require(WaitUntil([&] {
              return process_->err().find("Booting worker") !=
                     std::string::npos;
            }),
            process_->err());
  }

  pid_t pid() const override { return process_->pid(); }
  void Work() override { RequestForASecond(port_); }

  std::string Stop() override {
    std::string log = ErrorsAfterTermination(*process_);
    Require(log.find("due to signal") == std::string::npos &&
                log.find("TIMEOUT") == std::string::npos,
            log);
    return log;
  }

 private:
  int port_ = FreeLoopbackPort();
  std::unique_ptr<Process> process_;
};

// A program that loads itself, and prints as it goes.
class SelfDriven : public Service {
 public:
  explicit SelfDriven(const Command& command)
      : directory_(command.directory), process_(command) {}

  pid_t pid() const override { return process_.pid(); }

  void Work() override {
    const size_t printed = process_.out().size();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    WaitUntil(
        [&] { return process_.out().size() > printed || !process_.Running(); });
    if (!process_.Running() || process_.out().size() == printed) {
      throw std::runtime_error(testing::PrintToString(process_.Wait()));
    }
  }

  std::string Stop() override {
    WriteFile(directory_ + "/stop", "");
    return ErrorsOfSuccess(process_.Wait());
  }

 private:
  std::string directory_;
  Process process_;
};

// Each benchmark lasts a second, on new threads. It cannot be told to stop.
std::vector<std::string> RocksDbCommand(std::chrono::seconds duration) {
  constexpr int kSpareSeconds = 6;
  std::string benchmarks = "--benchmarks=";
  for (int second = 0; second < duration.count() + kSpareSeconds; second += 3) {
    benchmarks += "overwrite,readrandom,seekrandom,";
  }
  return {"db_bench",
          benchmarks,
          "--db=db",
          "--duration=1",
          "--threads=4",
          "--num=200000",
          "--write_buffer_size=4194304",
          "--progress_reports=false"};
}

}  // namespace

std::unique_ptr<Service> StartService(const std::string& name, Command launcher,
                                      std::chrono::seconds duration) {
  if (name == "redis") return std::make_unique<Redis>(launcher);
  if (name == "nginx") return std::make_unique<Nginx>(launcher);
  if (name == "sshd") {
    // Its listener allocates too little to be sure of a sample otherwise.
    launcher.environment["HEAPSIFT_SAMPLE_BYTES"] = "4K";
    return std::make_unique<Sshd>(launcher);
  }
  if (name == "postgres") return std::make_unique<Postgres>(launcher);
  if (name == "gunicorn") return std::make_unique<Gunicorn>(launcher);
  if (name == "python") {
    launcher.environment["PYTHONMALLOC"] = "malloc";
    launcher.argv = {"/usr/bin/python3", "-c", kPythonScript};
  } else if (name == "node") {
    launcher.argv = {"node", "-e", kNodeScript};
  } else if (name == "java") {
    WriteFile(launcher.directory + "/Soak.java", kJavaSource);
    // Java 17 throws OutOfMemoryError if zlib's threads put off two collections
    // in a row, which happens on a busy machine with no profiler too.
    launcher.argv = {"java", "-Xmx128m", "-XX:+UnlockDiagnosticVMOptions",
                     "-XX:GCLockerRetryAllocationCount=1000", "Soak.java"};
  } else {
    launcher.argv = RocksDbCommand(duration);
    launcher.time_limit += duration;
  }
  return std::make_unique<SelfDriven>(launcher);
}

}  // namespace heapsift::test

// Attaches to each host several times, and kills `attach` on the way. ATTACHES
// says how often: 150 makes over 2,000 attaches.

#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <random>
#include <thread>

#include "httplib.h"
#include "tests/attach/attach_test.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/nginx_server.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

int Attaches() {
  const char* count = std::getenv("ATTACHES");
  return count != nullptr ? std::stoi(count) : 3;
}

class HarmTest : public AttachTest {
 protected:
  void TearDown() override {
    std::cout << attaches_ << " attaches, " << refusals_.size() << " refused\n";
    // On a loaded machine, one may find no safe moment.
    EXPECT_LE(refusals_.size(), 1 + attaches_ / 100)
        << testing::PrintToString(refusals_);
  }

  // `works` says whether the host still serves.
  void AttachAndCheck(pid_t pid,
                      const std::function<testing::AssertionResult()>& works) {
    const Outcome outcome =
        RunCommand(AttachCommand(pid, {"--sample-bytes", "16K"}));
    ++attaches_;
    if (!outcome.ok()) refusals_.push_back(outcome.err);
    EXPECT_EQ(FindLedgers(ledgers_.path(), pid).size(), outcome.ok() ? 1 : 0);
    EXPECT_TRUE(works()) << outcome;
    for (const std::string& ledger : FindLedgers(ledgers_.path(), pid))
      std::filesystem::remove(ledger);
  }

  // For a program whose workers each print "worker N" for each round.
  void AttachToRuntime(int workers, const Command& command) {
    for (int i = 0; i < Attaches() && !HasFailure(); ++i) {
      const Process process(command);
      const auto works = [&] {
        bool all_work = true;
        for (int worker = 0; worker < workers; ++worker) {
          const size_t size = process.out().size();
          const std::string name = "worker " + std::to_string(worker);
          all_work &= WaitUntil([&] {
            return process.out().find(name, size) != std::string::npos ||
                   !process.Running();
          });
        }
        return testing::AssertionResult(all_work && process.Running() &&
                                        process.err().empty())
               << process.err();
      };
      ASSERT_TRUE(works());
      AttachAndCheck(process.pid(), works);
    }
  }

  size_t attaches_ = 0;
  std::vector<std::string> refusals_;
};

class HarmToHostTest : public HarmTest,
                       public testing::WithParamInterface<std::string> {};

TEST_P(HarmToHostTest, ItRunsOnWithItsOwnThreadsAndDescriptors) {
  for (int i = 0; i < Attaches() && !HasFailure(); ++i) {
    const Host host(GetParam());
    ASSERT_TRUE(host.RunsOn());
    const Footprint before(host.pid());
    AttachAndCheck(host.pid(), [&] { return host.RunsOn(); });
    EXPECT_EQ(Footprint(host.pid()).threads, before.threads);
    // A look at RSS, or the host's dlopen, has one for a moment.
    EXPECT_TRUE(WaitUntil([&] {
      return Footprint(host.pid()).descriptors <= before.descriptors;
    }));
  }
}

TEST_P(HarmToHostTest, ItOutlivesAnAttachThatIsKilled) {
  std::minstd_rand random(1);
  for (int i = 0; i < Attaches() && !HasFailure(); ++i) {
    const Host host(GetParam());
    const Process attach(AttachCommand(host.pid()));
    // Until it has its helper, it has done nothing.
    while (attach.Running() && ChildrenOf(attach.pid()).empty())
      std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 25'000));
    kill(-attach.pid(), SIGKILL);
    ASSERT_TRUE(host.RunsOn());
    AttachAndCheck(host.pid(), [&] { return host.RunsOn(); });
  }
}

INSTANTIATE_TEST_SUITE_P(All, HarmToHostTest,
                         testing::Values("one_thread", "eight_threads",
                                         "dlopen_and_fork", "lock_order",
                                         "vectors", "epoll", "sleep", "signals",
                                         "dlerror"),
                         [](const auto& info) { return info.param; });

class KilledTracerTest : public AttachTest,
                         public testing::WithParamInterface<std::string> {};

// strace kills the helper, which is the tracer, as it makes its Nth such call.
// Only a thread in epoll_wait needs the helper to live, for the first steps of
// each stop. How many stops there are varies, so only writes are surely later.
TEST_P(KilledTracerTest, TheThreadFindsItsOwnWayBackFromEveryStep) {
  int kills = 0;
  for (const std::string call : {"ptrace", "pwrite64"}) {
    for (int step = 1;; ++step, ++kills) {
      const Host host(call == "ptrace" && GetParam() == "epoll" ? "epoll_again"
                                                                : GetParam());
      Command command = AttachCommand(host.pid());
      command.argv.insert(
          command.argv.begin(),
          {"strace", "-f", "-o", "/dev/null", "-e", "trace=" + call, "-e",
           "inject=" + call + ":signal=KILL:when=" + std::to_string(step)});
      // In a sanitized command, that check would fail under strace.
      command.environment["ASAN_OPTIONS"] = "detect_leaks=0";
      const Outcome outcome = RunCommand(command);
      ASSERT_TRUE(host.RunsOn()) << call << " " << step;
      if (outcome.ok()) break;
      ASSERT_TRUE(
          LackedAMoment(outcome) ||
          testing::Value(outcome.err, testing::HasSubstr("helper was killed")))
          << outcome;
      // What it had begun does not stand in the way.
      const Outcome again = Attach(host.pid());
      ASSERT_TRUE(again.ok()) << call << " " << step << again;
      ASSERT_TRUE(host.RunsOn()) << call << " " << step;
    }
  }
  EXPECT_GT(kills, 20);
}

INSTANTIATE_TEST_SUITE_P(All, KilledTracerTest,
                         testing::Values("lock_order", "vectors", "epoll",
                                         "signals"),
                         [](const auto& info) { return info.param; });

TEST_F(HarmTest, ASleepKeepsItsDeadline) {
  const Host host("long_sleep");
  const auto is_in = [&](int call) {
    return ReadFile(ProcFile(host.pid(), "syscall"))
        .starts_with(std::to_string(call) + " ");
  };
  ASSERT_TRUE(WaitUntil(
      [&] { return is_in(SYS_clock_nanosleep) || is_in(SYS_nanosleep); }));
  ASSERT_TRUE(Attach(host.pid()).ok());
  // Only that call knows how much is left.
  EXPECT_TRUE(WaitUntil([&] { return is_in(SYS_restart_syscall); }));
}

TEST_F(HarmTest, ASignalThatACallHoldsBackDoesNotEndIt) {
  const Host host("masked_poll");
  const auto polls = [&] {
    return !host.process().Running() ||
           ReadFile(ProcFile(host.pid(), "syscall"))
               .starts_with(std::to_string(SYS_ppoll) + " ");
  };
  ASSERT_TRUE(WaitUntil(polls));
  host.process().Signal(SIGUSR1);
  EXPECT_TRUE(Attach(host.pid()).ok());
  EXPECT_TRUE(WaitUntil(polls) && host.process().Running())
      << host.process().err();
}

TEST_F(HarmTest, Redis) {
  for (int i = 0; i < Attaches() && !HasFailure(); ++i) {
    const RedisServer redis({.argv = {}, .directory = ledgers_.path()});
    const Process load(
        {.argv = {"redis-benchmark", "-p", std::to_string(redis.port()), "-l",
                  "-q", "-r", "10000", "-t", "set,lpush,lpop"}});
    ASSERT_TRUE(
        WaitUntil([&] { return std::stoi(redis.Call({"dbsize"})) > 0; }));
    AttachAndCheck(redis.process().pid(), [&] {
      redis.Benchmark({"-n", "2000", "-t", "set,get"});
      return testing::AssertionResult(load.Running() && redis.Stop().ok());
    });
  }
}

TEST_F(HarmTest, Nginx) {
  for (int i = 0; i < Attaches() && !HasFailure(); i += 3) {
    const NginxServer nginx({.argv = {}});
    const auto serves = [&] {
      const httplib::Result result =
          httplib::Client("127.0.0.1", nginx.port()).Get("/");
      return result && result->status == 200;
    };
    ASSERT_TRUE(WaitUntil(
        [&] { return serves() && ChildrenOf(nginx.master()).size() == 2; }));
    std::atomic<int> answers = 0;
    std::atomic<int> failures = 0;
    const std::vector<pid_t> workers = ChildrenOf(nginx.master());
    {
      const std::jthread load([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) ++(serves() ? answers : failures);
      });
      for (const pid_t pid : {workers[0], workers[1], nginx.master()}) {
        AttachAndCheck(pid, [&] {
          const int goal = answers + 50;
          WaitUntil([&] { return answers > goal; });
          return testing::AssertionResult(failures == 0);
        });
      }
    }
    EXPECT_EQ(ChildrenOf(nginx.master()), workers);
    EXPECT_TRUE(nginx.Stop());
    EXPECT_EQ(nginx.ErrorLog(), "");
  }
}

TEST_F(HarmTest, PostgreSql) {
  if (!PostgresServer::CanStart()) GTEST_SKIP() << "needs root and PostgreSQL";
  const PostgresServer server(Environment{{"LD_PRELOAD", ""}});
  OutputOf(server.Client("pgbench", {"-i", "-q"}));
  const auto query = [&](const std::string& text) {
    return OutputOf(server.Client("psql", {"-Atc", text}));
  };
  const auto works = [&] {
    const std::string count = "select count(*) from pgbench_history";
    const int goal = std::stoi(query(count)) + 20;
    return testing::AssertionResult(
        WaitUntil([&] { return std::stoi(query(count)) > goal; }));
  };
  for (int i = 0; i < Attaches() && !HasFailure(); ++i) {
    const std::string name = "load" + std::to_string(i);
    Command command = server.Client("pgbench", {"-n", "-T", "1000"});
    command.environment["PGAPPNAME"] = name;
    const Process load(command);
    ASSERT_TRUE(works());
    AttachAndCheck(
        std::stoi(query("select max(pid) from pg_stat_activity where "
                        "application_name = '" +
                        name + "'")),
        works);
    // Its later children are born attached.
    if (i + 1 == Attaches()) AttachAndCheck(server.pid(), works);
    EXPECT_TRUE(load.Running()) << load.err();
  }
  EXPECT_THAT(server.process().err(),
              testing::Not(testing::HasSubstr("terminated by")));
}

TEST_F(HarmTest, Python) {
  const char* python = std::getenv("PYTHON");
  AttachToRuntime(3, {.argv = {python != nullptr ? python : "/usr/bin/python3",
                               Runfile("tests/attach/programs/busy.py")}});
}

TEST_F(HarmTest, Node) {
  AttachToRuntime(1, {.argv = {"node", "-e", R"(
      (function round() {
        for (let i = 0; i < 50; ++i) require('zlib').gzipSync(Buffer.alloc(1e5, i));
        console.log('worker 0');
        require('fs').readFile('/dev/null', round);
      })())"}});
}

TEST_F(HarmTest, Jvm) {
  OutputOf({.argv = {"javac", "-d", ledgers_.path(),
                     Runfile("tests/attach/programs/Busy.java")}});
  AttachToRuntime(2, {.argv = {"java", "-Xmx64m", "-XX:-UsePerfData", "-cp",
                               ledgers_.path(), "Busy"}});
}

TEST_F(HarmTest, GoWithCgo) {
  OutputOf({.argv = {"go", "build", "-o", ledgers_.Path("busy"),
                     Runfile("tests/attach/programs/busy.go")},
            .environment = {{"HOME", ledgers_.path()}},
            .time_limit = 5 * kDefaultTimeLimit});
  AttachToRuntime(3, {.argv = {ledgers_.Path("busy")}});
}

}  // namespace
}  // namespace heapsift::test

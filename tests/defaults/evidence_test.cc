// What a process leaves is enough to answer for it, however it ended.

#include <unistd.h>

#include <csignal>
#include <list>
#include <string>

#include "tests/defaults/defaults_test.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

class EvidenceTest : public DefaultsTest {
 protected:
  Profile Dump(Words arguments) const {
    arguments.insert(arguments.begin(), {"dump", "-o", "dump.pb.gz"});
    OutputOf(HeapsiftAlone(arguments));
    return ReadProfile(directory() + "/dump.pb.gz");
  }

  // What the alert on kills sees.
  std::string Metrics() const {
    const std::string address =
        "127.0.0.1:" + std::to_string(FreeLoopbackPort());
    const Process server(Heapsift({"serve", "--listen", address}));
    Outcome reply;
    EXPECT_TRUE(WaitUntil([&] {
      reply = RunCommand(
          {.argv = {"curl", "-sf", "http://" + address + "/metrics"}});
      return reply.ok();
    })) << server.err();
    return reply.out;
  }
};

TEST_F(EvidenceTest, MemcachedAnswersAfterAGracefulStop) {
  if (access("/usr/bin/memcached", X_OK) != 0)
    GTEST_SKIP() << "needs memcached";
  const std::string port = std::to_string(FreeLoopbackPort());
  const Process memcached(Preloaded(
      {"memcached", "-u", "root", "-m", "256", "-l", "127.0.0.1", "-p", port}));
  constexpr char kFill[] = R"(
import socket, sys
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
for key in range(10000):
    server.sendall(b"set %d 0 0 10000\r\n%s\r\n" % (key, bytes(10000)))
    assert server.recv(99) == b"STORED\r\n"
)";
  ASSERT_TRUE(WaitUntil([&] {
    return RunCommand({.argv = {kPython, "-c", kFill, port}}).ok();
  }));
  memcached.Signal(SIGTERM);
  const Outcome outcome = memcached.Wait();
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(ListDirectory(directory()), IsEmpty());

  const Why why(HeapsiftAlone({"why", "memcached", "--json"}));
  EXPECT_EQ(why["ended_by"], "exit");
  EXPECT_NEAR(why["malloc_requested"], 110 * kMebibyte, 25 * kMebibyte);
  EXPECT_NEAR(Dump({"memcached"}).Total().inuse_space, why["malloc_requested"],
              100);
}

TEST_F(EvidenceTest, RedisGivesItsProfileAfterAGracefulStop) {
  const Environment readme = {{"HEAPSIFT_STACKTRACE_METHOD", "cfi"},
                              {"HEAPSIFT_OUTPUT", "profiles"}};
  for (const Environment& environment : {Environment(), readme}) {
    const RedisServer redis(Preloaded({}, environment));
    redis.Benchmark({"-t", "set", "-n", "20000", "-r", "100000000", "-P", "16",
                     "-d", "4000"});
    const Outcome outcome = redis.Stop();
    ASSERT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
    const Profile profile =
        environment.empty()
            ? Dump({"redis-server"})
            : ReadExitProfile(directory() + "/profiles", outcome.pid);
    // About 150 samples, so this is six standard errors.
    EXPECT_NEAR(profile.Under("main").inuse_space, 80e6, 40e6);
  }
}

TEST_F(EvidenceTest, ACleanEndingIsNeverAKill) {
  for (const auto& [how, ending] : {std::pair("exit", "exit"),
                                    {"pthread_exit", "exit"},
                                    {"_exit", "_exit"},
                                    {"quick_exit", "_exit"},
                                    {"exit_group", "_exit"},
                                    {"raise", "own signal"},
                                    {"raise_again", "own signal"},
                                    {"kill_itself", "own signal"},
                                    {"thread_exit", "unknown"},
                                    {"strict", "unknown"}}) {
    const Why why = AskAfter(Holdout({how}));
    EXPECT_EQ(why["ended_by"], ending) << how;
    EXPECT_EQ(why.Under("Hold"), 20 * kMebibyte) << how;
  }
  EXPECT_THAT(Metrics(), Not(HasSubstr("heapsift_killed_processes{")));
  EXPECT_EQ(AskAfter(Holdout({"jump"}))["ended_by"], "kill or crash");
  EXPECT_THAT(Metrics(), ContainsRegex("heapsift_killed[a-z_]*.[^\n]*" +
                                       name() + "\". 1\n"));
}

TEST_F(EvidenceTest, HowAGoProgramEndedIsNotKnown) {
  WriteFile(directory() + "/gopher.go", R"(package main
// #include <stdlib.h>
import "C"
func main() { C.malloc(20 << 20) }
)");
  OutputOf(Plain({"go", "build", "gopher.go"}, {{"HOME", directory()}}));
  const Why why = AskAfter(Preloaded({"./gopher"}));
  EXPECT_EQ(why["ended_by"], "unknown");
  EXPECT_THAT(why["answer"], HasSubstr("how it ended is not known"));
  EXPECT_THAT(Metrics(), Not(HasSubstr("heapsift_killed_processes{")));
}

TEST_F(EvidenceTest, CleanEndingsDoNotEvictAKill) {
  const pid_t killed = RunCommand(Holdout({"kill", "8"})).pid;
  for (int i = 0; i < 25; ++i) {
    for (const char* how : {"exit", "quick_exit", "exit_group"}) {
      ASSERT_TRUE(RunCommand(Holdout({how, "200"})).ok());
    }
  }
  EXPECT_THAT(FindLedgers(kShm, killed), SizeIs(1));
  EXPECT_THAT(FindLedgers(kShm), SizeIs(testing::Le(25)));
}

TEST_F(EvidenceTest, ASmallHeapLeavesNothing) {
  for (int i = 0; i < 20; ++i)
    ASSERT_TRUE(RunCommand(Holdout({"exit", "1"})).ok());
  EXPECT_THAT(ListDirectory(kShm), IsEmpty());
}

TEST_F(EvidenceTest, AHeapThatWasFreedOnTheWayOutIsShownAtItsPeak) {
  const Why why = AskAfter(Holdout({"tidy_exit", "100"}));
  EXPECT_THAT(why["answer"], ContainsRegex("at its peak had 100.* by Hold"));
  EXPECT_EQ(why["growth"], "");
  EXPECT_THAT(why.FactIds(), testing::Contains("dump_peak_stacks"));
  EXPECT_THAT(RunCommand(Heapsift({"dump", name()})).err, HasSubstr("--peak"));
  EXPECT_EQ(Dump({name(), "--peak"}).Under("Hold").inuse_space, 100 << 20);
}

TEST_F(EvidenceTest, ANameMeansTheLargestOfTheLastRun) {
  RunCommand(Holdout({"exit", "500"}));
  usleep(20'000);  // Endings are timed by the coarse clock.
  RunCommand(Holdout({"workers", "0"}));
  EXPECT_EQ(Ask(name()).Under("Hold"), 30 * kMebibyte);
  EXPECT_THAT(
      RunCommand(Heapsift({"why", name()})).err,
      HasSubstr("3 dead processes are called " + name() + "; using pid"));
}

TEST_F(EvidenceTest, ALaterSmallRunDoesNotHideALargeKill) {
  RunCommand(Holdout({"kill", "500"}));
  usleep(20'000);
  RunCommand(Holdout({"exit", "5"}));
  EXPECT_EQ(Ask(name())["ended_by"], "kill or crash");
}

TEST_F(EvidenceTest, AStoppedTreeAddsUpItsWorkersPeaks) {
  // With no heap, the master leaves no ledger.
  for (const int master : {0, 20}) {
    const pid_t pid =
        RunCommand(Holdout({"workers", std::to_string(master)})).pid;
    for (const std::string& target : {name(), std::to_string(pid)}) {
      const Why why(Heapsift({"why", target, "--tree", "--json"}));
      EXPECT_EQ(why.Under("Hold"), (40 + master) * kMebibyte) << why.Summary();
      EXPECT_THAT(why["answer"], HasSubstr("each process at its own peak"));
    }
    EXPECT_EQ(Dump({name(), "--tree", "--peak"}).Under("Hold").inuse_space,
              (40 + master) << 20);
  }
}

TEST_F(EvidenceTest, AChildHasAPeakOfItsOwn) {
  const std::string child = Lines(OutputOf(Holdout({"late_child"}))).at(0);
  const Why why = Ask(child);
  EXPECT_NEAR(why["peak"], 50 * kMebibyte, 4 * kMebibyte) << why.Summary();
  EXPECT_GE(why["peak_after_seconds"], 0);
  EXPECT_EQ(why.Under("Hold"), 20 * kMebibyte);
  EXPECT_EQ(why.Under("InChild"), 30 * kMebibyte);
  EXPECT_EQ(Dump({child, "--peak"}).Under("Swollen").inuse_space, 0);
}

TEST_F(EvidenceTest, ANameChoosesAmongUsersOnlyWithinOneRun) {
  const auto give_away = [](const std::string& ledger) {
    ASSERT_EQ(chown(ledger.c_str(), 65534, 65534), 0);
  };
  const pid_t master = RunCommand(Holdout({"workers"})).pid;
  for (const std::string& ledger : FindLedgers(kShm)) {
    if (ledger != LedgerOf(kShm, master)) give_away(ledger);
  }
  EXPECT_TRUE(RunCommand(Heapsift({"why", name()})).ok());
  give_away(LedgerOf(kShm, RunCommand(Holdout({"exit", "900"})).pid));
  RunCommand(Holdout({"exit"}));
  EXPECT_THAT(RunCommand(Heapsift({"why", name()})).err,
              HasSubstr("dead processes of different users"));
}

TEST_F(EvidenceTest, MappingsThatWereGivenBackAreStillNamed) {
  EXPECT_THAT(NotesOf(AskAfter(Holdout({"map", "0"}))),
              ContainsRegex("MapForAWhile .* mapped 100.0 MiB in all"));
}

TEST_F(EvidenceTest, ARestartedServicePointsToItsPredecessor) {
  const pid_t swollen = RunCommand(Holdout({"exit", "500"})).pid;
  const Process restarted(Holdout({"stay"}));
  ASSERT_TRUE(WaitUntil([&] {
    return RunCommand(Heapsift({"dump", std::to_string(restarted.pid())})).ok();
  }));
  const Outcome outcome = RunCommand(Heapsift({"why", name()}));
  EXPECT_THAT(outcome.out,
              HasSubstr("(pid " + std::to_string(restarted.pid())));
  EXPECT_THAT(outcome.err, HasSubstr("A larger one has ended: pid " +
                                     std::to_string(swollen)));
}

TEST_F(EvidenceTest, LeaksShowFromCoarserSamplesWhereLedgersCannotGrow) {
  WriteFile(std::string(kShm) + "/the hosts own", std::string(30 << 20, 'x'));
  std::list<Process> leakers;
  for (int i = 0; i < 4; ++i) leakers.emplace_back(Holdout({"swell", "0"}));
  for (const Process& leaker : leakers) {
    const auto total = [&] {
      return std::stod(Lines("0\n" + leaker.out()).back());
    };
    ASSERT_TRUE(WaitUntil([&] { return total() > 5000 * kMebibyte; }));
    const double before = total();
    const Why why = Ask(std::to_string(leaker.pid()));
    SCOPED_TRACE(why.Summary());
    EXPECT_THAT(NotesOf(why), HasSubstr("the samples are coarser"));
    EXPECT_THAT(why["growth"], ContainsRegex("^Swell .* has been growing"));
    // Of over a thousand samples, so this is six standard errors.
    EXPECT_GT(why.Under("Swell"), 0.8 * before);
    EXPECT_LT(why.Under("Swell"), 1.2 * total());
  }
}

TEST_F(EvidenceTest, ALateLeakHasItsNameAfterManyGeneratedPrograms) {
  WriteFile(directory() + "/templates.py", R"py(import os
for number in range(40000):
    exec(compile("page = bytes(2 << 20)", f"<page {number}>", "exec"), {})
def real_leak():
    return bytes(1 << 20)
kept = [real_leak() for _ in range(200)]
os.kill(os.getpid(), 9)
)py");
  EXPECT_THAT(AskAfter(Preloaded({kPython, "templates.py"}))["answer"],
              HasSubstr("most of it allocated by real_leak (templates.py:5)"));
}

// It frees through a weak reference to sdallocx, and is loaded late.
TEST_F(EvidenceTest, BoringSslOverJemallocLeaksNothing) {
  constexpr char kScript[] = R"(
import ctypes, glob, os
folder, = glob.glob("/usr/lib/*/android")
ctypes.CDLL(folder + "/libcrypto.so.0")
ssl = ctypes.CDLL(folder + "/libssl.so.0")
def pointer(function, *arguments):
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))
context = pointer(ssl.SSL_CTX_new, pointer(ssl.TLS_method))
for _ in range(20):
    for connection in [pointer(ssl.SSL_new, context) for _ in range(5000)]:
        ssl.SSL_free(connection)
os.kill(os.getpid(), 9)
)";
  RunCommand(
      Preloaded({kPython, "-c", kScript}, Preload(library(), kJemalloc)));
  const Values connections = Dump({"python3"}).Under("SSL_new");
  EXPECT_GT(connections.alloc_space, 100e6);
  EXPECT_EQ(connections.inuse_space, 0);
}

}  // namespace
}  // namespace heapsift::test

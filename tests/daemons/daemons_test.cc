// Debian's daemons and sandboxed tools, with each library at its defaults.

#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/nginx_server.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/ssh_server.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Words = std::vector<std::string>;

class DaemonsTest : public testing::TestWithParam<bool> {
 protected:
  DaemonsTest() {
    for (const ScratchDirectory* directory : {&files_, &output_, &ledgers_}) {
      ShareWithAllUsers(directory->path());
    }
    // Where a daemon's own user can read it.
    std::filesystem::copy_file(GetParam() ? ReplacementPath() : ShimPath(),
                               files_.Path("libheapsift.so"));
  }

  Command Preloaded(Words argv, Environment environment = {}) const {
    environment["LD_PRELOAD"] = files_.Path("libheapsift.so");
    environment["HEAPSIFT_LEDGER_DIR"] = ledgers_.path();
    return Profiled({.argv = std::move(argv), .environment = environment},
                    output_.path());
  }

  static void AwaitLog(const Process& daemon, const std::string& text) {
    ASSERT_TRUE(WaitUntil([&] {
      return daemon.err().find(text) != std::string::npos || !daemon.Running();
    }));
    ASSERT_TRUE(daemon.Running()) << daemon.err();
  }

  static void ExpectCleanStop(const Process& daemon) {
    daemon.Signal(SIGTERM);
    const Outcome outcome = daemon.Wait();
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_THAT(outcome.err, Not(HasSubstr("heapsift:")));
  }

  ScratchDirectory files_;
  ScratchDirectory output_;
  ScratchDirectory ledgers_;
  const std::string port_ = std::to_string(FreeLoopbackPort());
};

class RootDaemonsTest : public DaemonsTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "these daemons start as root";
    for (const char* path :
         {"/usr/sbin/sshd", "/usr/sbin/chronyd", "/usr/lib/postgresql"}) {
      if (!std::filesystem::exists(path))
        GTEST_SKIP() << "install chrony, openssh-server and postgresql";
    }
  }
};

// Each login has a child in an empty chroot, under a filter that kills.
TEST_P(RootDaemonsTest, SshdAcceptsEveryLogin) {
  const SshServer sshd(Preloaded({}));
  const int logins = std::getenv("LONG_TESTS") != nullptr ? 200 : 20;
  for (int i = 0; i < logins; ++i) {
    const Outcome login = sshd.Run("echo in");
    ASSERT_EQ(login.out, "in\n")
        << "login " << i << ": " << login << sshd.process().err();
  }
  ExpectCleanStop(sshd.process());
  EXPECT_THAT(ListDirectory("/run/sshd"), IsEmpty());
}

TEST_P(RootDaemonsTest, ChronydStopsCleanlyAndLeavesItsProfile) {
  // With no source, it talks to nobody; -x leaves the clock alone.
  const Process chronyd(Preloaded(
      {"/usr/sbin/chronyd", "-4", "-d", "-x", "-F", "1", "port " + port_,
       "bindaddress 127.0.0.1", "allow 127.0.0.1", "cmdport 0",
       "bindcmdaddress /", "pidfile " + files_.Path("chronyd.pid")},
      {{"HEAPSIFT_SAMPLE_BYTES", "4K"}}));
  AwaitLog(chronyd, "seccomp filter");
  const std::string ledger = LedgerOf(ledgers_.path(), chronyd.pid());
  EXPECT_GT(OutsideDump(ledger).Read().Total().inuse_space, 0);
  ExpectCleanStop(chronyd);
  EXPECT_GT(OutsideDump(ledger).Read().Total().alloc_space, 0);
}

TEST_P(RootDaemonsTest, PostgresServesAndLeavesOnlyTheFilesAskedFor) {
  const std::string programs =
      ListDirectory("/usr/lib/postgresql").back() + "/bin/";
  const auto as_postgres = [user = *getpwnam("postgres")](Command command) {
    command.before_exec = [user] {
      if (setgid(user.pw_gid) != 0 || setuid(user.pw_uid) != 0) _exit(126);
    };
    return command;
  };
  const std::string data = files_.Path("data");
  OutputOf(as_postgres(
      Preloaded({programs + "initdb", "--no-sync", "-A", "trust", data},
                {{"HEAPSIFT_EXIT_PROFILES", "none"}})));
  const Process server(
      as_postgres(Preloaded({programs + "postgres", "-D", data, "-h",
                             "127.0.0.1", "-p", port_, "-k", "", "-F"},
                            {{"HEAPSIFT_EXIT_PROFILES", "first"},
                             {"HEAPSIFT_SAMPLE_BYTES", "32K"}})));
  AwaitLog(server, "ready to accept");
  const std::string query =
      "select count(distinct n) from generate_series(1, 20000) n";
  for (int i = 0; i < 30; ++i) {
    ASSERT_EQ(OutputOf({.argv = {programs + "psql", "-XAt", "-h", "127.0.0.1",
                                 "-p", port_, "-U", "postgres", "-c", query}}),
              "20000\n");
  }
  EXPECT_GT(OutsideDump(LedgerOf(ledgers_.path(), server.pid()))
                .Read()
                .Total()
                .inuse_space,
            0);
  ExpectCleanStop(server);
  EXPECT_EQ(FindProfiles(output_.path(), "exit", server.pid()).size(), 1U);
  EXPECT_EQ(ListDirectory(output_.path()).size(), 2U);
}

TEST_P(DaemonsTest, NginxServesAndStops) {
  const NginxServer nginx(Preloaded({}));
  EXPECT_THAT(
      OutputOf(
          {.argv =
               {"python3", "-c",
                "import http.client as h; c = h.HTTPConnection('127.0.0.1', " +
                    std::to_string(nginx.port()) +
                    "); c.request('GET', '/'); "
                    "print(c.getresponse().read())"}}),
      HasSubstr("worker="));
  EXPECT_TRUE(nginx.Stop());
  EXPECT_THAT(nginx.ErrorLog(), Not(HasSubstr("heapsift")));
}

TEST_P(DaemonsTest, BoehmsCollectorStopsTheWorld) {
  const Outcome outcome =
      RunCommand(Preloaded({Runfile("tests/daemons/collector_user")}));
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_GE(ReadExitProfile(output_.path(), outcome.pid)
                .Under("WhileStopped")
                .inuse_objects,
            200);
}

// It runs its formatters under a filter, which they inherit across exec.
TEST_P(DaemonsTest, ManFormatsAPage) {
  const Words argv = {"man", "-l", Runfile("packaging/heapsift.1")};
  const Outcome alone = RunCommand({.argv = argv});
  ASSERT_THAT(alone.out, HasSubstr("SYNOPSIS")) << alone;
  for (const Environment& environment : {Environment{}, RecordEverything()}) {
    const Outcome outcome = RunCommand(Preloaded(argv, environment));
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_EQ(outcome.out, alone.out);
    EXPECT_EQ(outcome.err, alone.err);
  }
}

std::string LibraryName(const testing::TestParamInfo<bool>& info) {
  return info.param ? "replacement" : "shim";
}

INSTANTIATE_TEST_SUITE_P(Libraries, DaemonsTest, testing::Bool(), LibraryName);
INSTANTIATE_TEST_SUITE_P(Libraries, RootDaemonsTest, testing::Bool(),
                         LibraryName);

}  // namespace
}  // namespace heapsift::test

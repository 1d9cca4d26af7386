// What `attach` refuses, and the confinements that it gets through.

#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/attach/attach_test.h"
#include "tests/confinement/filters.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;

constexpr uid_t kNobody = 65534;

void BecomeNobody() {
  if (setgid(kNobody) != 0 || setuid(kNobody) != 0) _exit(126);
}

Command Filtered(uint32_t call, uint32_t verdict) {
  return {.argv = {}, .before_exec = [=] {
            subject::Filter(SECCOMP_RET_ALLOW).On({call}, verdict).Install();
          }};
}

class RefusalTest : public AttachTest {
 protected:
  void ExpectRefusal(pid_t pid, const std::string& cause,
                     const Command& command) {
    const Footprint before(pid);
    const Outcome outcome = RunCommand(command);
    EXPECT_EQ(outcome.exit_code, 1) << outcome;
    EXPECT_THAT(Lines(outcome.err), testing::ElementsAre(testing::AllOf(
                                        HasSubstr("cannot attach to"),
                                        HasSubstr(cause), HasSubstr("; "))));
    EXPECT_EQ(Footprint(pid), before);
    EXPECT_FALSE(MapsLibrary(pid));
  }
  void ExpectRefusal(const Host& host, const std::string& cause) {
    ExpectRefusal(host.pid(), cause, AttachCommand(host.pid()));
    EXPECT_TRUE(host.RunsOn());
  }
};

// scripts/test-aarch64 runs this one on the real kernel.
TEST(CpuTest, AttachWorksOnX86AndRefusesArmByName) {
  const Host host("sleep");
  const Outcome outcome =
      RunCommand(HeapsiftCommand({"attach", std::to_string(host.pid())}));
  EXPECT_EQ(outcome.ok(), !SubjectsAreAarch64()) << outcome;
  if (SubjectsAreAarch64()) {
    EXPECT_THAT(outcome.err, HasSubstr("arm64"));
  }
  EXPECT_TRUE(host.RunsOn());
  EXPECT_GT(Why(host.pid()).Rss(), 0);
}

TEST_F(RefusalTest, AStaticProgram) {
  ExpectRefusal(Host("sleep", {.argv = {}}, "static_host"),
                "linked statically");
}

TEST_F(RefusalTest, Musl) {
  const std::string program = ledgers_.Path("on_musl");
  WriteFile(program + ".c",
            "#include <unistd.h>\n"
            "int main() { return write(1, \"x\", 1) + pause(); }");
  OutputOf({.argv = {"musl-gcc", program + ".c", "-o", program}});
  const Process host({.argv = {program}});
  ASSERT_TRUE(WaitUntil([&] { return !host.out().empty(); }));
  ExpectRefusal(host.pid(), "musl", AttachCommand(host.pid()));
  EXPECT_TRUE(host.Running());
}

TEST_F(RefusalTest, AStoppedProcessStaysStopped) {
  const Host host("sleep");
  const auto is_stopped = [&] {
    return ReadFile(ProcFile(host.pid(), "status")).find("State:\tT") !=
           std::string::npos;
  };
  host.process().Signal(SIGSTOP);
  ASSERT_TRUE(WaitUntil(is_stopped));
  ExpectRefusal(host.pid(), "it is stopped", AttachCommand(host.pid()));
  EXPECT_TRUE(is_stopped());
  host.process().Signal(SIGCONT);
  ASSERT_TRUE(host.RunsOn());
  EXPECT_TRUE(Attach(host.pid()).ok());
}

TEST_F(RefusalTest, ATracedProcess) {
  const Host host("sleep");
  ASSERT_EQ(ptrace(PTRACE_SEIZE, host.pid(), 0, 0), 0);
  ExpectRefusal(host, std::to_string(getpid()) + " is tracing it");
}

TEST_F(RefusalTest, AThreadInASignalHandler) {
  ExpectRefusal(Host("in_handler"), "safe point");
}

TEST_F(RefusalTest, AThreadThatLibcHasCalledBack) {
  ExpectRefusal(Host("in_callback"), "safe point");
}

TEST_F(RefusalTest, ALoaderThatIsStuck) {
  ExpectRefusal(Host("stuck_loader"), "loading a library");
}

// A stop would end the call early, with half of its bytes written.
TEST_F(RefusalTest, AThreadInALongWriteIsNotEvenStopped) {
  const Host host("long_write");
  ASSERT_TRUE(WaitUntil([&] {
    return ReadFile(ProcFile(host.pid(), "syscall")).starts_with("1 ");
  }));
  ExpectRefusal(host.pid(), "safe point", AttachCommand(host.pid()));
  EXPECT_TRUE(host.process().Running());
}

TEST_F(RefusalTest, AProcessThatIsOutOfDescriptors) {
  const Host host("sleep");
  // With four, the memfd is made, and the loader cannot open it.
  for (const rlim_t count : {4, 3}) {
    const rlimit limit = {count, count};
    ASSERT_EQ(prlimit(host.pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
    ExpectRefusal(host, "restart it");
  }
}

TEST_F(RefusalTest, AFilterThatWouldKill) {
  for (const uint32_t call :
       {SYS_memfd_create, SYS_ftruncate, SYS_ppoll, SYS_restart_syscall}) {
    ExpectRefusal(Host("sleep", Filtered(call, SECCOMP_RET_KILL_PROCESS)),
                  "seccomp filter");
  }
}

TEST_F(RefusalTest, AFilterThatAllowsOnlyTheFirstDescriptors) {
  ExpectRefusal(
      Host("sleep",
           {.argv = {},
            .before_exec =
                [] {
                  sock_filter code[] = {
                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                               offsetof(seccomp_data, nr)),
                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 0, 3),
                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                               offsetof(seccomp_data, args)),
                      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 3, 0, 1),
                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
                  const sock_fprog program = {std::size(code), code};
                  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
                }}),
      "seccomp filter");
}

TEST_F(RefusalTest, AThreadThatWritesWithoutPauseGetsNoShortCount) {
  ExpectRefusal(Host("fast_write"), "safe point");
}

TEST_F(RefusalTest, AThreadIsTakenBackFromALockThatNobodyWillRelease) {
  const Host host("orphaned_lock");
  const pid_t child = ChildrenOf(host.pid()).at(0);
  ExpectRefusal(child, "a lock of its allocator", AttachCommand(child));
  // The parent has two threads, so there it waits in pthread_create.
  ExpectRefusal(host, "a lock of its allocator");
}

TEST_F(RefusalTest, AFileThatTakesThePlaceOfOursIsNotRun) {
  const Host host("taken_descriptors");
  const Outcome outcome = Attach(host.pid());
  EXPECT_TRUE(host.RunsOn());
  // On a busy machine, its thread may sleep through it all.
  if (!outcome.ok()) {
    EXPECT_THAT(outcome.err, testing::ContainsRegex("close[sd] .*descriptor"));
  }
}

TEST_F(RefusalTest, ALibraryWithoutALedgerIsNoSuccess) {
  const Host host("sleep", {.argv = {},
                            .environment = {{"LD_PRELOAD", ShimPath()},
                                            {"HEAPSIFT_LEDGER_DIR", "off"}}});
  const Outcome outcome = Attach(host.pid());
  EXPECT_EQ(outcome.exit_code, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("loaded already, but no ledger"));
}

TEST_F(RefusalTest, BadArguments) {
  for (const std::string flag :
       {"--sample-bytes=lots", "--guard-every=9", "--ledger-dir=off"})
    EXPECT_EQ(Attach(getpid(), {flag}).exit_code, 2) << flag;
  EXPECT_THAT(Attach(99'999'999).err, HasSubstr("no such process"));
  EXPECT_FALSE(MapsLibrary(getpid()));
}

class RootAttachTest : public RefusalTest {
 protected:
  void SetUp() override {
    RefusalTest::SetUp();
    if (geteuid() != 0) GTEST_SKIP() << "needs root";
  }
};

// One that waits for a CPU reads as running, even in the middle of a write.
TEST_F(RootAttachTest, AWriterThatIsStarvedGetsNoShortCount) {
  if (std::thread::hardware_concurrency() < 2 ||
      !RunCommand({.argv = {"chrt", "-f", "1", "taskset", "-c", "0", "true"}})
           .ok())
    GTEST_SKIP() << "needs two CPUs and a real-time priority";
  const Host host("fast_write");
  OutputOf({.argv = {"taskset", "-pc", "0", std::to_string(host.pid())}});
  const Process hog({.argv = {"chrt", "-f", "2", "timeout", "0.2", "chrt", "-f",
                              "1", "taskset", "-c", "0", "sh", "-c",
                              "echo; while :; do :; done"}});
  ASSERT_TRUE(WaitUntil([&] { return !hog.out().empty() || !hog.Running(); }));
  ExpectRefusal(host, "safe point");
}

TEST_F(RootAttachTest, ARootWithoutProcIsRefused) {
  ExpectRefusal(Host("chroot"), "no /proc");
}

TEST_F(RootAttachTest, AFilterThatAllowsOurCallsIsNoObstacle) {
  const Host host("eight_threads",
                  Filtered(SYS_socket, SECCOMP_RET_KILL_PROCESS));
  const Outcome outcome = Attach(host.pid());
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_TRUE(host.RunsOn());
}

#ifdef __x86_64__
// clang-format off
constexpr std::initializer_list<uint32_t> kCallsOfHost = {
    SYS_access, SYS_arch_prctl, SYS_clock_nanosleep, SYS_execve,
    SYS_rt_sigaction, SYS_set_tid_address};
constexpr std::initializer_list<uint32_t> kCheckedCalls = {
    SYS_brk, SYS_clone, SYS_clone3, SYS_close, SYS_exit, SYS_faccessat,
    SYS_fchmod, SYS_fcntl, SYS_flock, SYS_fstat, SYS_fstatfs, SYS_ftruncate,
    SYS_futex, SYS_getcwd, SYS_getdents64, SYS_geteuid, SYS_getpid,
    SYS_getrandom, SYS_gettid, SYS_kill, SYS_lseek, SYS_madvise,
    SYS_memfd_create, SYS_mkdirat, SYS_mmap, SYS_mprotect, SYS_mremap,
    SYS_munmap, SYS_nanosleep, SYS_newfstatat, SYS_open, SYS_openat,
    SYS_ppoll, SYS_prctl, SYS_pread64, SYS_prlimit64, SYS_read,
    SYS_readlinkat, SYS_renameat, SYS_renameat2, SYS_restart_syscall,
    SYS_rseq, SYS_rt_sigpending, SYS_rt_sigprocmask, SYS_rt_sigreturn,
    SYS_rt_sigtimedwait, SYS_sched_getaffinity, SYS_set_robust_list,
    SYS_statfs, SYS_sysinfo, SYS_unlinkat, SYS_write};
// clang-format on

// The list of calls must be whole: here each of the others kills.
TEST_F(RootAttachTest, ItMakesNoCallThatItHasNotChecked) {
  const auto confine = [] {
    subject::Filter(SECCOMP_RET_KILL_PROCESS)
        .On(kCallsOfHost, SECCOMP_RET_ALLOW)
        .On(kCheckedCalls, SECCOMP_RET_ALLOW)
        .Install();
  };
  for (const std::string scene : {"sleep", "lock_order"}) {
    const Host host(scene, {.argv = {}, .before_exec = confine});
    const Outcome outcome = Attach(host.pid(), {"--sample-bytes", "1"});
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_TRUE(host.RunsOn());
  }
}
#endif

TEST_F(RootAttachTest, OnlyRootCrossesUsersAndReadsFilters) {
  // An installation that any user can run.
  const ScratchDirectory prefix;
  ShareWithAllUsers(prefix.path());
  for (const auto& [from, to] : {std::pair(HeapsiftCommand({}).argv[0], "bin"),
                                 std::pair(ShimPath(), "lib")}) {
    std::filesystem::create_directory(prefix.Path(to));
    std::filesystem::copy(from, prefix.Path(to));
  }
  const auto as_nobody = [&](pid_t pid) {
    Command command = AttachCommand(pid);
    command.argv[0] = prefix.Path("bin/heapsift");
    command.before_exec = BecomeNobody;
    return command;
  };
  const Host roots("sleep");
  ExpectRefusal(roots.pid(), "as root", as_nobody(roots.pid()));

  const Host filtered("sleep",
                      {.argv = {}, .before_exec = [] {
                         BecomeNobody();
                         Filtered(SYS_socket, SECCOMP_RET_ERRNO).before_exec();
                       }});
  ExpectRefusal(filtered.pid(), "as root", as_nobody(filtered.pid()));
  const ScratchDirectory closed;
  ExpectRefusal(filtered.pid(), "cannot write its ledger",
                AttachCommand(filtered.pid(), {"--ledger-dir", closed.path()}));
  EXPECT_TRUE(Attach(filtered.pid()).ok());
  EXPECT_TRUE(filtered.RunsOn());
}

TEST_F(RootAttachTest, FromTheHostIntoAContainer) {
  // It sees neither our library nor our /dev/shm, and is process 1.
  const std::string hidden =
      std::filesystem::canonical(ShimPath()).parent_path();
  const Host container(
      "eight_threads",
      {.argv = {
           "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh",
           "-ec",
           R"(mount -t tmpfs none /dev/shm; mount -t tmpfs none "$0"; exec "$@")",
           hidden}});
  if (!container.process().Running()) GTEST_SKIP() << "needs namespaces";
  const pid_t pid = ChildrenOf(container.pid()).at(0);
  const Outcome outcome = RunAttach(HeapsiftCommand(
      {"attach", std::to_string(pid), "--ledger-dir", "/dev/shm"}));
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(Footprint(pid).threads, 8);
  EXPECT_THAT(FindLedgers(ProcFile(pid, "root/dev/shm"), 1),
              testing::SizeIs(1));
  EXPECT_TRUE(
      WaitUntil([&] { return Why(pid, {"--no-holders"}).Under("Churn") > 0; }));
}

}  // namespace
}  // namespace heapsift::test

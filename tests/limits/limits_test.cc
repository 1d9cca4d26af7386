// The readers of cgroups and of OOM kills, against the running kernel.

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/byte_source.h"
#include "base/system.h"
#include "cli/system/cgroup.h"
#include "cli/system/oom_kills.h"
#include "gtest/gtest.h"
#include "profiler/format/ledger_protocol.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/memory_cgroup.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using cli::OomKill;

constexpr uint64_t kLimit = 48 << 20;

class LimitsTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!cgroup_.limited()) GTEST_SKIP() << "cannot make a memory cgroup";
  }

  Command Tenant(const std::string& scenario) const {
    return cgroup_.Inside(
        Profiled({.argv = {Runfile("tests/limits/tenant"), scenario},
                  .environment = {{"HEAPSIFT_LEDGER_DIR", directory_.path()},
                                  {"HEAPSIFT_SAMPLE_BYTES", "64K"}}},
                 directory_.path()));
  }

  static bool Waits(const Process& tenant) {
    return WaitUntil([&] { return !tenant.out().empty(); });
  }

  LedgerHeader HeaderOf(pid_t pid) const {
    const std::string ledger = ReadFile(LedgerOf(directory_.path(), pid));
    LedgerHeader header;
    EXPECT_EQ(ReadLedgerHeader(StringSource(ledger), header), ReadStatus::kOk);
    return header;
  }

  // What a reader makes of `pid` from a cgroup namespace whose root is `home`.
  // Empty if there can be no such namespace.
  static std::string LimitSeenFrom(const MemoryCgroup& home, pid_t pid,
                                   bool without_mounts = false) {
    const auto read = [&] {
      if (unshare(CLONE_NEWCGROUP | CLONE_NEWNS) != 0 ||
          mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
          (without_mounts && umount2("/sys/fs/cgroup", MNT_DETACH) != 0)) {
        _exit(0);
      }
      const absl::StatusOr<cli::CgroupUse> use = cli::ReadCgroupOf(pid);
      dprintf(STDOUT_FILENO, "%s",
              use.ok() ? absl::StrCat(use->limit.value_or(0)).c_str()
                       : use.status().ToString().c_str());
    };
    return OutputOf(home.Inside({.argv = {"true"}, .before_exec = read}));
  }

  const ScratchDirectory directory_;
  const MemoryCgroup cgroup_{kLimit};
};

bool LogHasOurPids() {
  return OwnPidNamespace() == 0xEFFFFFFC && !cli::ReadKernelLog().empty();
}

TEST_F(LimitsTest, ReadsTheCgroupOfAProcess) {
  const Process tenant(Tenant("idle"));
  ASSERT_TRUE(Waits(tenant));
  const cli::CgroupUse use = cli::ReadCgroupOf(tenant.pid()).value();
  EXPECT_TRUE(cgroup_.line().ends_with(":" + use.path)) << use.path;
  EXPECT_EQ(use.limit, kLimit);
  EXPECT_FALSE(use.limit_throttles);
  EXPECT_GE(use.usage - use.reclaimable, 8U << 20);
}

TEST_F(LimitsTest, ReadsItAfterTheMainThreadHasExited) {
  const Process tenant(Tenant("lose_main_thread"));
  ASSERT_TRUE(WaitUntil([&] {
    return absl::StrContains(
        ReadFile(absl::StrCat("/proc/", tenant.pid(), "/status")), "(zombie)");
  }));
  EXPECT_EQ(cli::ReadCgroupOf(tenant.pid()).value().limit, kLimit);
}

TEST_F(LimitsTest, ReadsItFromACgroupNamespace) {
  const MemoryCgroup beside(2 * kLimit);
  const Process tenant(Tenant("idle"));
  ASSERT_TRUE(Waits(tenant));
  const std::string from_inside = LimitSeenFrom(cgroup_, tenant.pid());
  if (from_inside.empty()) GTEST_SKIP() << "cannot make a cgroup namespace";
  const std::string limit = absl::StrCat(kLimit);
  EXPECT_EQ(from_inside, limit);
  EXPECT_EQ(LimitSeenFrom(beside, tenant.pid()), limit);
  EXPECT_EQ(LimitSeenFrom(beside, tenant.pid(), /*without_mounts=*/true),
            limit);
}

TEST_F(LimitsTest, TheLogNamesTheProcessThatWasKilledAndNoOther) {
  if (!LogHasOurPids()) GTEST_SKIP() << "cannot use the kernel's log";
  const Process bystander(Tenant("idle"));
  ASSERT_TRUE(Waits(bystander));
  bystander.Signal(SIGKILL);
  bystander.Wait();
  const Outcome victim = RunCommand(Tenant("grow"));
  ASSERT_EQ(victim.signal, SIGKILL) << victim;
  const int64_t after = ClockNanos(CLOCK_MONOTONIC);

  const LedgerHeader header = HeaderOf(victim.pid);
  const std::optional<OomKill> kill = cli::FindOomKill(header, cgroup_.line());
  ASSERT_TRUE(kill);
  EXPECT_EQ(kill->witness, OomKill::kKernelLog);
  EXPECT_TRUE(kill->by_cgroup);
  EXPECT_EQ(kill->limit, kLimit);
  EXPECT_NEAR(kill->resident.value(), kLimit, kLimit / 4.0);
  EXPECT_NEAR(kill->monotonic_nanos.value(), after,
              60.0 * kNanosPerSecond + after / 1e4);

  // As the ledger of a process in a container would be.
  LedgerHeader contained = header;
  contained.process.pid = 1;
  ++contained.process.pid_namespace;
  contained.kernel.resident = kLimit;
  EXPECT_EQ(cli::FindOomKill(contained, cgroup_.line()).value().limit, kLimit);

  LedgerHeader other = HeaderOf(bystander.pid());
  other.kernel.oom_kills_plus_one = 1;
  EXPECT_FALSE(cli::FindOomKill(other, cgroup_.line()));
}

TEST_F(LimitsTest, WithoutTheLogTheCgroupHasCountedTheKill) {
  const Outcome victim = RunCommand(Tenant("grow"));
  ASSERT_EQ(victim.signal, SIGKILL) << victim;
  LedgerHeader header = HeaderOf(victim.pid);
  const cli::OomWitnesses witnesses = {
      .boot_nanos = ClockNanos(CLOCK_REALTIME) - ClockNanos(CLOCK_MONOTONIC),
      .pid_namespace = OwnPidNamespace(),
      .mounts = {ReadFile("/proc/self/mountinfo")}};
  header.kernel.oom_kills_plus_one = 1;
  EXPECT_EQ(cli::FindOomKill(header, cgroup_.line(), witnesses).value().witness,
            OomKill::kCgroupCount);
  header.kernel.oom_kills_plus_one = 2;
  EXPECT_FALSE(cli::FindOomKill(header, cgroup_.line(), witnesses));
}

}  // namespace
}  // namespace heapsift::test

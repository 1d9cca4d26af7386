// The ledger remembers what the kernel knew, at little cost and no harm.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/snapshot/take_snapshot.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;
using testing::SizeIs;
using Words = std::vector<std::string>;

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kResident = v2::HistoryRecord::kResident;
constexpr uint64_t kHeld = v2::HistoryRecord::kHeld;

auto MebibytesBetween(uint64_t least, uint64_t most) {
  return AllOf(Ge(least * kMiB), Le(most * kMiB));
}

class KernelTest : public testing::Test {
 protected:
  // Runs it to its end, and reads its ledger.
  Outcome Run(const std::string& scenario, Environment environment = {}) {
    Outcome outcome = RunCommand(Sweller(scenario, std::move(environment)));
    EXPECT_TRUE(outcome.ok() || outcome.signal == SIGKILL) << outcome;
    Read(outcome.pid);
    return outcome;
  }

  // Returns the lines of strace.
  Words Trace(const std::string& scenario, const Words& options = {}) {
    Command command = Sweller(scenario, {{"HEAPSIFT_EXIT_PROFILES", "none"}});
    Words strace = {"strace", "-o", output_.Path("trace"), "-E",
                    "LD_PRELOAD=" + command.environment["LD_PRELOAD"]};
    strace.insert(strace.end(), options.begin(), options.end());
    command.argv.insert(command.argv.begin(), strace.begin(), strace.end());
    command.environment.erase("LD_PRELOAD");
    const auto start = std::chrono::steady_clock::now();
    const Outcome outcome = RunCommand(command);
    traced_seconds_ =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count();
    EXPECT_TRUE(outcome.ok()) << outcome;
    return Lines(ReadFile(output_.Path("trace")));
  }

  void Read(pid_t pid) {
    const File file =
        File::OpenForReading(LedgerOf(ledgers_.path(), pid).c_str());
    ASSERT_EQ(TakeSnapshot(FileSource(file), snapshot_, {.samples = true}),
              ReadStatus::kOk);
  }

  const v2::Kernel& kernel() const { return snapshot_.header.kernel; }
  std::vector<uint64_t> History(uint64_t id) const {
    std::vector<uint64_t> bytes;
    for (const Snapshot::HistoryPoint& point : snapshot_.history) {
      if (point.site_id == id) bytes.push_back(point.live_bytes);
    }
    return bytes;
  }

  Snapshot snapshot_;
  ScratchDirectory output_;
  ScratchDirectory ledgers_;
  double traced_seconds_ = 0;

 private:
  Command Sweller(const std::string& scenario, Environment environment) const {
    environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers_.path());
    // So that the noise of sampling decides no test.
    environment.emplace("HEAPSIFT_SAMPLE_BYTES", "32K");
    return Profiled({.argv = {Runfile("tests/ledger/sweller"), scenario},
                     .environment = environment},
                    output_.path());
  }
};

// Only a look opens a file in that way.
bool StartsALook(const std::string& call) {
  return call.find("/status") != call.npos && call.find("O_DSYNC") != call.npos;
}

TEST_F(KernelTest, AProcessThatSwellsInAMomentIsLastSeenNearItsEnd) {
  for (const char* scenario :
       {"swell", "mappings", "no_main_thread", "in_a_lane"}) {
    SCOPED_TRACE(scenario);
    Run(scenario);
    EXPECT_THAT(kernel().resident, MebibytesBetween(90, 115));
    EXPECT_THAT(kernel().held, MebibytesBetween(88, 105));
    EXPECT_LT(kernel().held, kernel().resident);
    EXPECT_GE(kernel().peak_resident, kernel().resident);
    EXPECT_EQ(kernel().threads, 1U);
    EXPECT_THAT(History(kResident), testing::Contains(kernel().resident));
    EXPECT_THAT(History(kHeld), testing::Contains(kernel().held));
  }
}

TEST_F(KernelTest, SoIsOneThatIsPaused) {
  Run("swell", {{"HEAPSIFT_SAMPLE_BYTES", "0"}});
  EXPECT_THAT(kernel().resident, MebibytesBetween(80, 115));
}

TEST_F(KernelTest, ASmallHeapThatLivesGetsItsHistoryAndItsCgroup) {
  Run("small");
  EXPECT_THAT(History(kResident),
              AllOf(SizeIs(Ge(3U)), Each(MebibytesBetween(1, 10))));
  const std::string own = ReadFile("/proc/self/cgroup");
  const Words lines = Lines(std::string(snapshot_.Text(snapshot_.cgroup)));
  EXPECT_EQ(lines.empty(), own.empty());
  for (const std::string& line : lines) EXPECT_THAT(own, HasSubstr(line));
}

TEST_F(KernelTest, ANewThreadIsAnOccasion) {
  Run("threads");
  // The look comes just before the last one starts.
  EXPECT_EQ(kernel().threads, 11U);
}

TEST_F(KernelTest, TheExitAndThePeakEachHaveTheirOwnRss) {
  Run("shrink");
  EXPECT_THAT(kernel().resident, MebibytesBetween(1, 20));
  EXPECT_THAT(kernel().peak_resident, MebibytesBetween(100, 115));
  EXPECT_THAT(kernel().resident_at_heap_peak, MebibytesBetween(90, 115));
}

TEST_F(KernelTest, APeakProfileGivesTheRssOfThePeak) {
  const pid_t pid = Run("shrink").pid;
  const std::string dumped = output_.Path("dumped.pb.gz");
  const std::string written = FindProfiles(output_.path(), "peak").at(0);
  OutputOf({.argv = {Runfile("cli/heapsift"), "dump", "--peak", "-o", dumped,
                     LedgerOf(ledgers_.path(), pid)}});
  ASSERT_GT(kernel().resident_at_heap_peak, 2 * kernel().resident);
  for (const std::string& path : {written, dumped}) {
    EXPECT_THAT(
        ReadProfile(path).Comment("peak heap estimate"),
        HasSubstr("RSS: " + std::to_string(kernel().resident_at_heap_peak)));
  }
}

TEST_F(KernelTest, APeakThatNoLookSawHasNoRss) {
  Run("shrink_in_filter", {{"HEAPSIFT_OUTPUT", output_.path()}});
  EXPECT_THAT(ReadProfile(FindProfiles(output_.path(), "peak").at(0))
                  .Comment("peak heap estimate"),
              HasSubstr("RSS: unknown"));
}

TEST_F(KernelTest, ThePeakWaitsForThePagesOfItsLastBlock) {
  Run("one_block");
  EXPECT_THAT(kernel().resident_at_heap_peak, MebibytesBetween(64, 75));
}

TEST_F(KernelTest, AChildShowsNothingOfItsParents) {
  const Words children = Lines(Run("children").out);
  ASSERT_THAT(children, SizeIs(2));
  const int64_t parents_first_tick =
      std::ranges::min(snapshot_.history, {}, [](const auto& point) {
        return point.site_id == kResident ? point.monotonic_nanos : INT64_MAX;
      }).monotonic_nanos;
  Read(std::stoi(children[0]));
  EXPECT_EQ(kernel().resident | kernel().resident_at_heap_peak, 0U);
  EXPECT_THAT(History(kResident), IsEmpty());
  EXPECT_EQ(snapshot_.cgroup.size, 0U);
  Read(std::stoi(children[1]));
  EXPECT_THAT(kernel().resident, MebibytesBetween(100, 115));
  EXPECT_THAT(History(kResident), SizeIs(Ge(1U)));
  for (const Snapshot::HistoryPoint& point : snapshot_.history) {
    if (point.site_id != kResident) continue;
    EXPECT_GT(point.monotonic_nanos, parents_first_tick);
  }
}

TEST_F(KernelTest, LooksResumeOnceThereAreDescriptorsAgain) {
  EXPECT_EQ(Run("no_descriptors").signal, SIGKILL);
  EXPECT_THAT(kernel().resident, MebibytesBetween(50, 65));
}

TEST_F(KernelTest, AHandlerThatJumpsAwayStrandsNeitherADescriptorNorTheTurn) {
  const Words calls = Trace("jump", {"-e", "inject=pread64:signal=URG"});
  EXPECT_GE(std::ranges::count_if(calls, StartsALook), 2);
}

TEST_F(KernelTest, AHostWithAFilterGetsNoLooks) {
  Run("filter");
  EXPECT_LT(kernel().resident, 10 * kMiB);
}

TEST_F(KernelTest, NothingIsReadInAJail) {
  if (geteuid() != 0) GTEST_SKIP() << "chroot needs root";
  std::filesystem::create_directories(output_.Path("proc/self"));
  WriteFile(output_.Path("proc/self/status"),
            "VmRSS:\t999999 kB\nRssAnon:\t1 kB\nThreads:\t1\n");
  Run("jail", {{"JAIL", output_.path()}});
  EXPECT_LT(kernel().resident, 10 * kMiB);
}

TEST_F(KernelTest, ARefusalEndsTheLooks) {
  // Start-up opens that file once, and the first look does too.
  const Words calls = Trace("shrink", {"-P", "/proc/self/status", "-e",
                                       "inject=openat:error=ENOENT:when=3+"});
  EXPECT_EQ(std::ranges::count_if(calls, StartsALook), 2);
}

TEST_F(KernelTest, ALookUsesUnder2KiBOfTheCallersStack) {
  EXPECT_LT(std::stoi(Run("stack").out), 2048);
  EXPECT_GT(kernel().resident_at_heap_peak, 0U);
}

TEST_F(KernelTest, AShortSmallProcessPaysNothing) {
  const Words calls = Trace("brief");
  ASSERT_THAT(calls, testing::Contains(HasSubstr(".ledger")));
  // On a machine that is slow enough, it is not short.
  EXPECT_LE(std::ranges::count_if(calls, StartsALook),
            2 * static_cast<int>(traced_seconds_));
}

TEST_F(KernelTest, TheSystemCallsAreFewHoweverBusyTheHost) {
  // The allocator's own are left out.
  const Words calls = Trace("seesaw", {"-e", "trace=!mmap,munmap,brk"});
  const auto is_mark = [](const std::string& call) {
    return call.starts_with("getppid");
  };
  const auto begin = std::ranges::find_if(calls, is_mark) + 1;
  const auto end = std::find_if(begin, calls.end(), is_mark);
  const auto looks = std::count_if(begin, end, StartsALook);
  // The allowance, the new highs, and then regular and earned ones.
  EXPECT_THAT(looks, AllOf(Ge(1), Le(16 + 8 + 2.5 * traced_seconds_)));
  const auto last =
      std::find_if(std::make_reverse_iterator(end), calls.rend(), StartsALook);
  EXPECT_THAT(*last, HasSubstr("O_CLOEXEC"));
  EXPECT_THAT(Words(last.base() - 2, last.base() + 3),
              testing::ElementsAre(HasSubstr("SIG_BLOCK"), HasSubstr("openat"),
                                   HasSubstr("pread64"), HasSubstr("F_GETFL"),
                                   HasSubstr("close")));
  // The cgroup is read at the first look, and at each doubling of the age.
  const auto files = std::count_if(begin, end, [](const std::string& call) {
    return call.find("cgroup") != call.npos;
  });
  EXPECT_LE(std::count_if(begin, end,
                          [](const std::string& call) {
                            return call.find("/proc/self/cgroup") != call.npos;
                          }),
            1 + traced_seconds_);
  // A few more are for the ledger's growth.
  EXPECT_LE(end - begin, 6 * looks + 6 * files + 20);
}

}  // namespace
}  // namespace heapsift::test

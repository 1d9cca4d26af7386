// Hazards, accuracy, fork and kills, on any C library. scripts/matrix builds
// the programs for another one, and names their folder in HOST_PROGRAMS.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/format/ledger_protocol.h"
#include "tests/confinement/filters.h"
#include "tests/defaults/jail.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"
#include "tests/harness/why.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int64_t kMiB = 1 << 20;

std::string Built(const std::string& name) {
  const char* folder = std::getenv("HOST_PROGRAMS");
  return folder != nullptr ? std::string(folder) + "/" + name
                           : Runfile("tests/hosts/" + name);
}

Command Resident(const std::string& scenario,
                 Environment environment = RecordEverything()) {
  return {.argv = {Built("resident"), scenario, Built("older.so"),
                   Built("newer.so")},
          .environment = std::move(environment)};
}

Profile QuietProfile(const Command& command) {
  const ProfiledRun run(command);
  EXPECT_EQ(run.outcome().err, "");
  return run.ExitProfile();
}

void ExpectWholeStacks(const Profile& profile, const std::string& function,
                       const std::string& caller = "main") {
  const std::vector<Sample> samples = profile.SamplesUnder(function);
  EXPECT_THAT(samples, Not(IsEmpty())) << function;
  for (const Sample& sample : samples) {
    ASSERT_TRUE(sample.Has(caller) &&
                !sample.frames.back().function.starts_with('['))
        << testing::PrintToString(sample.Functions());
  }
}

TEST(HostsTest, CountsEachEntryPointOnce) {
  const Profile profile = QuietProfile(Resident("entry_points"));
  for (const char* site : {"ByMalloc", "ByCalloc", "ByMemalign",
                           "ByAlignedAlloc", "ByValloc", "ByPosixMemalign"}) {
    EXPECT_EQ(profile.Under(site), (Values{1, 1000, 1, 1000})) << site;
    ExpectWholeStacks(profile, site);
  }
  EXPECT_EQ(profile.Under("ByRealloc"), (Values{2, 1010, 1, 1000}));
}

TEST(HostsTest, EstimatesAreWithinFiveStandardErrors) {
  const Profile profile =
      QuietProfile(Resident("estimates", {{"HEAPSIFT_SAMPLE_BYTES", "16K"}}));
  constexpr int64_t kTolerance = 5 * kMiB;
  EXPECT_NEAR(profile.Under("SmallBlocks").inuse_space, 64 * kMiB, kTolerance);
  EXPECT_NEAR(profile.Under("ZeroedBlocks").inuse_space, 64 * kMiB, kTolerance);
  EXPECT_NEAR(profile.Under("FreedBlocks").alloc_space, 64 * kMiB, kTolerance);
  EXPECT_EQ(profile.Under("FreedBlocks").inuse_space, 0);
}

TEST(HostsTest, StacksPassThroughTheCLibrary) {
  const Profile profile = QuietProfile(Resident("through_libc"));
  for (const char* site :
       {"ViaStrdup", "ViaFopen", "ViaOpendir", "ViaSetenv", "ViaAsprintf",
        "ViaMemstream", "ViaRegcomp", "ViaGlob", "ViaQsort", "ViaTsearch",
        "ViaOnce", "ViaSignal"}) {
    ExpectWholeStacks(profile, site);
  }
  ExpectWholeStacks(profile, "Compare");
  ExpectWholeStacks(profile, "InThread", "InThread");
  EXPECT_EQ(profile.Comment("complete stacks"), "100.0%");
}

TEST(HostsTest, ALoaderThatIsRunByHandKeepsTheProgramsNames) {
  Command command = Resident("entry_points");
  const std::string headers =
      OutputOf({.argv = {"readelf", "-lW", command.argv[0]}});
  constexpr std::string_view kLabel = "interpreter: ";
  const size_t start = headers.find(kLabel) + kLabel.size();
  command.argv.insert(command.argv.begin(),
                      headers.substr(start, headers.find(']', start) - start));
  const Profile profile = QuietProfile(command);
  ExpectWholeStacks(profile, "ByMalloc");
  EXPECT_THAT(profile.Comment("process"), testing::StartsWith("resident,"));
}

TEST(HostsTest, SurvivesHazards) {
  for (const char* method : {"cfi", "fp"}) {
    for (const char* scenario :
         {"misleading_frames", "reuse_descriptors", "stack_bounds",
          "load_while_walking", "fork_while_walking", "optional_functions"}) {
      SCOPED_TRACE(std::string(method) + " " + scenario);
      EXPECT_GT(
          QuietProfile(
              Resident(scenario, RecordEverything(
                                     {{"HEAPSIFT_STACKTRACE_METHOD", method}})))
              .Total()
              .alloc_objects,
          0);
    }
  }
}

TEST(HostsTest, EachPluginKeepsItsName) {
  const Profile profile = QuietProfile(Resident("swap_plugins"));
  for (const char* site : {"OlderSite", "NewerSite"}) {
    EXPECT_EQ(profile.AtLeaf(site).inuse_objects, 10) << site;
    ExpectWholeStacks(profile, site);
  }
  ExpectWholeStacks(profile, "PluginConstructor");
  // On musl these are freed only at exit.
  EXPECT_EQ(profile.AtLeaf("PluginConstructor").inuse_objects, 0);
}

TEST(HostsTest, APluginIsFoundWhileOthersComeAndGo) {
  const Profile profile = QuietProfile(Resident("load_while_walking"));
  // Old glibc's dlsym allocates once.
  EXPECT_NEAR(profile.Under("KeepAllocating").alloc_objects,
              profile.AtLeaf("NewerSite").alloc_objects, 1);
  ExpectWholeStacks(profile, "NewerSite", "KeepAllocating");
}

TEST(HostsTest, ParentAndChildHaveTheirOwnProfiles) {
  for (const std::string scenario : {"fork", "raw_clone"}) {
    SCOPED_TRACE(scenario);
    const ProfiledRun run(Resident(scenario));
    const Profile parent = run.ExitProfile();
    EXPECT_EQ(parent.Under("InParent").inuse_space, 2000);
    EXPECT_EQ(parent.Under("InChild").inuse_space, 0);
    // There, a child that runs no fork handler stays unprofiled.
    if (scenario == "raw_clone" && std::getenv("HOST_WIPES_NOTHING") != nullptr)
      continue;
    const Profile child =
        ReadExitProfile(run.directory(), std::stoi(run.outcome().out));
    EXPECT_EQ(child.Under("BeforeFork").inuse_space, 1000);
    EXPECT_EQ(child.Under("InChild").inuse_space, 3000);
    EXPECT_EQ(child.Under("InParent").inuse_space, 0);
  }
}

TEST(HostsTest, AKillAtAnyMomentLeavesTheProfile) {
  std::mt19937 random(1);
  const ScratchDirectory directory;
  for (int round = 0; round < 10; ++round) {
    const Process process(Profiled(Resident("await_kill"), directory.path()));
    ASSERT_TRUE(WaitUntil([&] { return !process.out().empty(); }));
    usleep(random() % 20'000);
    process.Signal(SIGKILL);
    process.Wait();
    const Profile profile = OutsideDump(process.pid()).Read();
    EXPECT_EQ(profile.AtLeaf("LargeSite").inuse_space, 64 * kMiB);
    EXPECT_LT(profile.Total().inuse_space, 65 * kMiB);
    ExpectWholeStacks(profile, "LargeSite");
  }
}

// Loaders differ in the calls that they make. musl's needs `open` for a
// preload.
TEST(HostsTest, ALaunchersFilterNeedAllowOnlyWhatTheManualLists) {
  if (std::getenv("HOST_PROGRAMS") == nullptr)
    GTEST_SKIP() << "for other C libraries; tests/defaults covers this one";
  const Outcome outcome =
      RunCommand(InJail(Resident("estimates", {}), ShimPath(),
                        {"close", "fstat", "mmap", "mprotect", "munmap", "open",
                         "openat", "pread64", "prlimit64", "read"}));
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_GT(OutsideDump(outcome.pid).Read().Under("SmallBlocks").inuse_space,
            32 * kMiB);
}

TEST(HostsTest, WhyFindsMappingsAndUnjoinedThreads) {
  if (std::getenv("HOST_WIPES_NOTHING") != nullptr)
    GTEST_SKIP() << "gVisor has no pagemap";
  const std::string holder = std::getenv("HOST_PROGRAMS") != nullptr
                                 ? Built("holder")
                                 : Runfile("tests/why/holder");
  const ScratchDirectory directory;
  const Process mixed(Profiled({.argv = {holder, "mixed"}}, directory.path()));
  const Process threads(
      Profiled({.argv = {holder, "threads"}}, directory.path()));
  ASSERT_TRUE(WaitUntil(
      [&] { return !mixed.out().empty() && !threads.out().empty(); }));
  const Why why(mixed.pid());
  EXPECT_EQ(why.Under("OwnMapping"), 64 * kMiB);
  EXPECT_NEAR(why.Part("thread_stacks"), 32 * kMiB, kMiB);
  EXPECT_NEAR(why.Part("malloc_in_use"), 96 * kMiB, 32 * kMiB);
  EXPECT_LT(why.Part("unexplained"), why.Rss() / 20) << why.Summary();
  const nlohmann::json site = Why(threads.pid())["sites"][0];
  EXPECT_THAT(site["frames"].dump(), HasSubstr("SpawnTask"));
  EXPECT_NEAR(site["unjoined"], 300, 1);
}

TEST(HostsTest, AGuardNamesAUseAfterFree) {
  const ProfiledRun run(
      Resident("use_after_free", {{"HEAPSIFT_GUARD_EVERY", "1"}}));
  EXPECT_EQ(run.outcome().signal, SIGSEGV);
  EXPECT_THAT(run.outcome().err, HasSubstr("use after free"));
  // The read is in libc's strlen.
  EXPECT_THAT(run.outcome().err, ContainsRegex("#1 UseAfterFree"));
}

TEST(HostsTest, ALibraryMethodWorksOrSaysWhyNot) {
  const ProfiledRun run(
      Resident("entry_points",
               RecordEverything({{"HEAPSIFT_STACKTRACE_METHOD", "libgcc"}})));
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(Lines(run.outcome().err).size(),
            profile.Comment("method") == "libgcc" ? 0U : 1U)
      << run.outcome();
  ExpectWholeStacks(profile, "ByMalloc");
}

// Returns what it printed on stderr.
std::string ExpectProfileOfRedis(const std::string& root,
                                 const std::string& library) {
  std::filesystem::copy_file(library, root + "/tmp/libheapsift.so",
                             std::filesystem::copy_options::overwrite_existing);
  // Without /proc, a ledger stays too small to record everything.
  const RedisServer redis(
      {.argv = {"unshare", "--mount-proc=" + root + "/proc", "chroot", root,
                "env", "LD_PRELOAD=/tmp/libheapsift.so"},
       .environment = RecordEverything({{"HEAPSIFT_LEDGER_DIR", "/tmp"},
                                        {"HEAPSIFT_EXIT_PROFILES", "none"}})});
  redis.Benchmark(
      {"-t", "set", "-n", "2000", "-r", "1000000", "-c", "2", "-d", "4000"});
  const int64_t keys = std::stoll(redis.Call({"dbsize"}));
  const Profile profile = OutsideDump(redis.process().pid()).Read();
  EXPECT_NEAR(profile.Under("processInputBuffer").inuse_space, keys * 4100,
              keys * 200);
  ExpectWholeStacks(profile, "processInputBuffer");
  const Outcome outcome = redis.Stop();
  EXPECT_TRUE(outcome.ok()) << outcome;
  return outcome.err;
}

// An old glibc keeps its symbol table beside its code.
TEST(HostsTest, SeesAPluginThatIsBoundDeeply) {
  EXPECT_EQ(
      QuietProfile(Resident("bind_deeply")).Under("OlderSite").alloc_space,
      1000);
}

TEST(HostsTest, ProfilesRedisInTheHostsOwnRoot) {
  const char* root = std::getenv("HOST_ROOT");
  if (root == nullptr) GTEST_SKIP() << "only for a whole distribution";
  // Redis 8 calls mallocx.
  EXPECT_EQ(ExpectProfileOfRedis(root, ShimPath()), "");
}

// It has no MADV_WIPEONFORK or MADV_POPULATE_WRITE, as gVisor has not, and no
// renameat2 or locks of open file descriptions.
TEST(HostsTest, NeedsNothingThatLinux310Lacks) {
  Command command = Resident("fork");
  command.before_exec = [] {
    subject::Filter(SECCOMP_RET_ALLOW)
        .On({SYS_madvise}, SECCOMP_RET_ERRNO | EINVAL)
        .On({SYS_renameat2}, SECCOMP_RET_ERRNO | ENOSYS)
        .OnCommands(SYS_fcntl, F_OFD_GETLK, F_OFD_SETLKW,
                    SECCOMP_RET_ERRNO | EINVAL)
        .Install();
  };
  const ProfiledRun run(command);
  EXPECT_EQ(run.outcome().err, "");
  EXPECT_EQ(run.ExitProfile().Under("InParent").inuse_space, 2000);
  EXPECT_EQ(ReadExitProfile(run.directory(), std::stoi(run.outcome().out))
                .Under("InChild")
                .inuse_space,
            3000);

  // A live process must still not pass for dead.
  command.argv[1] = "await_kill";
  // On a tmpfs, since other file systems may have a way of their own.
  std::string ledgers = "/dev/shm/heapsift-test-XXXXXX";
  ASSERT_NE(mkdtemp(ledgers.data()), nullptr);
  command.environment["HEAPSIFT_LEDGER_DIR"] = ledgers;
  const Process process(Profiled(command, run.directory()));
  ASSERT_TRUE(WaitUntil([&] { return !process.out().empty(); }));
  const auto exit_with_liveness = [&] {
    command.before_exec();
    const File file =
        File::OpenForReading(LedgerOf(ledgers, process.pid()).c_str());
    LedgerHeader header;
    ReadLedgerHeader(FileSource(file), header);
    _exit(LedgerIsLive(file, header) ? 1 : 0);
  };
  EXPECT_EXIT(exit_with_liveness(), testing::ExitedWithCode(1), "");
  EXPECT_EQ(OutsideDump(LedgerOf(ledgers, process.pid()))
                .Read()
                .AtLeaf("LargeSite")
                .inuse_space,
            64 * kMiB);
  process.Signal(SIGKILL);
  process.Wait();
  EXPECT_EXIT(exit_with_liveness(), testing::ExitedWithCode(0), "");
  std::filesystem::remove_all(ledgers);
}

}  // namespace
}  // namespace heapsift::test

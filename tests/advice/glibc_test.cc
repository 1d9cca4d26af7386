// Follows the advice on glibc's free memory. scripts/matrix runs these on other
// versions too.

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "tests/advice/patient.h"

namespace heapsift::test {
namespace {

constexpr int kFirstWithThreadCaches = 26;
constexpr int kFirstWithHugetlbTunable = 35;
constexpr int kFirstWithoutFastBins = 43;

void ExpectTrimIsNotAdvised(const Patient& patient) {
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Not(Contains("trim"))) << why.Summary();
  EXPECT_LT(why["trimmable"], 2 * kMebibyte);
  EXPECT_LT(patient.Remedy(), 2 * kMebibyte);
}

TEST(GlibcTest, TrimReturnsWhatWasPromised) {
  for (const char* scene : {"burst", "tree"}) {
    SCOPED_TRACE(scene);
    const Patient patient(Scene({scene}));
    const Why why = patient.Ask();
    EXPECT_NEAR(why["trimmable"], kWasted, 2 * kMebibyte);
    ExpectKept(Promise(why, "trim"), patient.Remedy());
  }
}

TEST(GlibcTest, FastBinsAreFoundWithoutALedger) {
  const Patient patient(Scene({"tree"}, {{"HEAPSIFT_LEDGER_DIR", "off"}}));
  const Why why = patient.Ask();
  ExpectKept(Promise(why, "trim"), patient.Remedy());
}

TEST(GlibcTest, BlocksInUseAreNotTakenForFreedOnes) {
  for (const char* scene : {"list", "stale_links"}) {
    SCOPED_TRACE(scene);
    const Patient patient(Scene({scene}));
    EXPECT_NEAR(patient.Ask().Part("malloc_in_use"), kWasted, kMebibyte);
    ExpectTrimIsNotAdvised(patient);
  }
}

TEST(GlibcTest, TheTopsOfArenasNeedAThreshold) {
  const Command command = Scene({"arena_tops"});
  ExpectSettingWorks(command, "arena_tops");
  ExpectTrimIsNotAdvised(Patient(command));
}

TEST(GlibcTest, FastBinsAreBlamedOnlyWhereTheyExist) {
  constexpr int kFirstWithMxfastTunable = 30;
  const Command command = Scene({"fast_bins"});
  const Patient patient(command);
  if (patient.glibc_minor() >= kFirstWithoutFastBins) {
    EXPECT_THAT(patient.Ask().FactIds(), Not(Contains("fast_bins")));
    return;
  }
  EXPECT_GT(Promise(patient.Ask(), "fast_bins"), kWasted);
  ExpectTrimIsNotAdvised(patient);
  const Patient mended(Scene({"fast_bins", "mended"}));
  EXPECT_LT(mended.Rss(), kWasted / 5);
  if (patient.glibc_minor() >= kFirstWithMxfastTunable)
    ExpectSettingWorks(command, "fast_bins");
}

TEST(GlibcTest, ThreadCachesNeedTheirTunable) {
  constexpr int kFirstWithProtectedLinks = 32;
  const Command command = Scene({"thread_caches"});
  const Patient patient(command);
  if (patient.glibc_minor() < kFirstWithThreadCaches) GTEST_SKIP();
  const Why why = patient.Ask();
  EXPECT_THAT(why.FactIds(), Not(Contains(testing::AnyOf(
                                 "fast_bins", "many_arenas", "trim_useless"))));
  ExpectTrimIsNotAdvised(patient);
  // RHEL's older versions protect their links too.
  if (patient.glibc_minor() >= kFirstWithProtectedLinks ||
      std::ranges::count(why.FactIds(), "thread_caches") != 0) {
    ExpectSettingWorks(command, "thread_caches");
  } else {
    EXPECT_GT(Promise(why, "free_memory_unexamined"), kWasted / 2);
  }
}

TEST(GlibcTest, ArenasThatTakeTurnsCanBeFewer) {
  // The usual limit depends on the number of cores.
  const Command command = Scene({"taking_turns"}, {{"MALLOC_ARENA_MAX", "32"}});
  const Patient patient(command);
  const Why why = patient.Ask();
  const Patient cured(Following(why, "many_arenas", command));
  const double promised = Promise(why, "many_arenas");
  EXPECT_THAT(patient.Rss() - cured.Rss(),
              testing::AllOf(testing::Ge(promised), testing::Le(2 * promised)));
}

TEST(GlibcTest, PagesWithSurvivorsNeedThemApart) {
  const Patient patient(Scene({"survivors"}));
  const Patient mended(Scene({"survivors", "mended"}));
  mended.Remedy();
  ExpectKept(Promise(patient.Ask(), "trim_useless"),
             patient.Rss() - mended.Rss());
  ExpectTrimIsNotAdvised(patient);
}

TEST(GlibcTest, MappedChunksAreBlocksInUse) {
  for (const Environment& environment :
       {Environment(), Environment{{"HEAPSIFT_LEDGER_DIR", "off"}}}) {
    const Why why = Patient(Scene({"large_blocks"}, environment)).Ask();
    EXPECT_NEAR(why.Part("malloc_in_use"), kWasted, kMebibyte) << why.Summary();
  }
}

TEST(GlibcTest, TheSmallHeapsOfHugetlbAreFound) {
  for (const char* scene : {"taking_turns", "tree"}) {
    SCOPED_TRACE(scene);
    const Patient patient(
        Scene({scene}, {{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=2"},
                        {"MALLOC_ARENA_MAX", "32"}}));
    if (patient.glibc_minor() < kFirstWithHugetlbTunable) GTEST_SKIP();
    const Why why = patient.Ask();
    if (why["hugetlb"] != 0) GTEST_SKIP() << "it got reserved huge pages";
    EXPECT_LT(why.Part("unexplained"), 2 * kMebibyte) << why.Summary();
    ExpectKept(Promise(why, "trim"), patient.Remedy());
  }
}

// As under Yama. A device that has no driver cannot be opened even by root.
Why AskWithoutItsMemory(const Patient& patient) {
  const ScratchDirectory directory;
  const std::string pid = std::to_string(patient.pid());
  Command command = HeapsiftCommand({"why", pid, "--json", "--no-dwarf"});
  command.before_exec = [&] {
    const std::string device = directory.Path("device");
    if (mknod(device.c_str(), S_IFCHR, 0) != 0 || unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount(device.c_str(), ("/proc/" + pid + "/mem").c_str(), nullptr,
              MS_BIND, nullptr) != 0)
      _exit(1);
  };
  return Why(command);
}

TEST(GlibcTest, WithoutItsMemoryNothingIsPromised) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Why why = AskWithoutItsMemory(Patient(Scene({"burst"})));
  EXPECT_THAT(why.FactIds(), Contains("memory_denied"));
  EXPECT_NEAR(Promise(why, "free_memory_unexamined"), kWasted, 2 * kMebibyte);
}

TEST(GlibcTest, UnjoinedThreadsAreFoundWhateverTheirGuards) {
  constexpr int kTasks = 1500;
  const Patient patient(Scene({"unjoined"}));
  ASSERT_TRUE(
      WaitUntil([&] { return patient.Ask()["unjoined_threads"] == kTasks; }));
  const Why why = patient.Ask();
  const double stacks = why.Under("StartTasks");
  EXPECT_THAT(Sentence(why, "join_threads"), HasSubstr("StartTasks"));
  const Patient unrecorded(Scene({"unjoined"}, {{"HEAPSIFT_MAPPINGS", "0"}}));
  EXPECT_NEAR(unrecorded.Ask().Part("thread_stacks"), stacks, stacks / 10);
  if (geteuid() == 0) {
    const Why denied = AskWithoutItsMemory(patient);
    EXPECT_EQ(denied["unjoined_threads"], kTasks);
    EXPECT_NEAR(denied.Part("thread_stacks"), stacks, stacks / 10);
    EXPECT_THAT(denied.FactIds(), Contains("join_threads"));
  }
  ExpectKept(stacks, patient.Remedy());
}

}  // namespace
}  // namespace heapsift::test

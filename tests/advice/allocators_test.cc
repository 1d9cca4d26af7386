// Follows the advice on the free memory of other allocators than glibc's.

#include "tests/harness/allocators.h"

#include <cstdlib>

#include "tests/advice/patient.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

// With every block recorded, so that no stray sample decides which pages are
// taken to be empty.
Environment Over(const char* allocator, Environment settings = {}) {
  settings.merge(RecordEverything(Preload(ShimPath(), allocator)));
  return settings;
}

// By default, it returns pages during later calls, as the seconds pass.
Environment OverIdleJemalloc() {
  return Over(kJemalloc, {{"MALLOC_CONF", "dirty_decay_ms:-1"}});
}

TEST(JemallocTest, ABackgroundThreadReturnsEmptyPages) {
  const Command command = Scene({"burst"}, OverIdleJemalloc());
  const Patient patient(command);
  const Why why = patient.Ask();
  const double promised = Promise(why, "jemalloc_decay");
  const Patient cured(Following(why, "jemalloc_decay", command));
  WaitUntil([&] { return patient.Rss() - cured.Rss() > 0.85 * promised; });
  ExpectKept(promised, patient.Rss() - cured.Rss());
}

TEST(JemallocTest, AForkedChildHasNoBackgroundThread) {
  ExpectSettingWorks(Scene({"burst", "forked"}, OverIdleJemalloc()),
                     "jemalloc_decay_after_fork");
}

TEST(JemallocTest, RedisPurges) {
  const ScratchDirectory directory;
  const RedisServer redis(
      Profiled({.argv = {},
                .environment = {{"MALLOC_CONF", "dirty_decay_ms:-1"},
                                {"HEAPSIFT_SAMPLE_BYTES", "1"}}},
               directory.path()));
  redis.Call({"eval",
              "for i = 1, 3000 do redis.call('setrange', i, 30000, 'v') end",
              "0"});
  redis.Call({"eval", "for i = 1, 3000 do redis.call('del', i) end", "0"});
  const pid_t pid = redis.process().pid();
  const Why why(pid, {"--no-dwarf"});
  const double before = ResidentBytesOf(pid);
  redis.Call({"memory", "purge"});
  ExpectKept(Promise(why, "redis_purge"), before - ResidentBytesOf(pid));
}

TEST(TcmallocTest, ReleasesEmptyPages) {
  for (const Environment& environment :
       {Over(kTcmalloc), RecordEverything(Preload(ReplacementPath()))}) {
    const Patient patient(Scene({"burst"}, environment));
    const Why why = patient.Ask();
    EXPECT_THAT(Sentence(why, "tcmalloc_release"),
                testing::StartsWith("About"));
    ExpectKept(Promise(why, "tcmalloc_release"), patient.Remedy());
  }
}

TEST(TcmallocTest, FewSamplesOfSmallBlocksGiveOnlyABound) {
  Command command = Scene({"small_then_burst"}, Over(kTcmalloc));
  command.environment["HEAPSIFT_SAMPLE_BYTES"] = "128K";
  const Patient patient(command);
  const Why why = patient.Ask();
  EXPECT_THAT(Sentence(why, "tcmalloc_release"), testing::StartsWith("Up to"));
  EXPECT_NEAR(Promise(why, "tcmalloc_release"), patient.Remedy(), kWasted / 3);
}

TEST(JemallocTest, ThreadCachesAreNotTakenForEmptyPages) {
  const Why why = Patient(Scene({"thread_caches"}, OverIdleJemalloc())).Ask();
  EXPECT_THAT(why["advice"].dump(), Not(HasSubstr("empty pages")));
  EXPECT_THAT(Sentence(why, "free_memory_unexamined"),
              HasSubstr("malloc_stats_print"));
}

// scripts/matrix has version 3 beside the newest glibc.
bool HasMimalloc(const std::string& version) {
  const Patient patient(Scene({"pool"}, Over(kMimalloc)));
  return ReadFile("/proc/" + std::to_string(patient.pid()) + "/maps")
             .find("libmimalloc.so." + version) != std::string::npos;
}

TEST(MimallocTest, EachVersionGetsItsOwnSetting) {
  // Both delays are so long that no run outlasts them.
  ExpectSettingWorks(
      Scene({"burst"}, Over(kMimalloc, {{"MIMALLOC_DECOMMIT_DELAY", "600000"},
                                        {"MIMALLOC_PURGE_DELAY", "600000"}})),
      HasMimalloc("2.0") ? "mimalloc_decommit" : "mimalloc_purge");
}

TEST(MimallocTest, Version3AsksForHugePagesItself) {
  if (!HasMimalloc("3")) GTEST_SKIP() << "needs mimalloc 3";
  const Command command = Scene({"huge_pages"}, Over(kMimalloc));
  if (Patient(command).Ask()["huge_pages"] < kWasted / 3)
    GTEST_SKIP() << "it got few huge pages";
  ExpectSettingWorks(command, "mimalloc_huge_pages");
}

TEST(AllocatorsTest, HugePagesCanBeTurnedOffForOneProcess) {
  const Environment environment =
      Over(kJemalloc, {{"MALLOC_CONF", "thp:always,narenas:32"}});
  const Patient patient(Scene({"huge_pages"}, environment));
  const Why why = patient.Ask();
  if (why["huge_pages"] < kWasted / 3) GTEST_SKIP() << "it got few huge pages";
  ExpectKept(Promise(why, "huge_pages_stay"),
             patient.Rss() -
                 Patient(Scene({"huge_pages", "mended"}, environment)).Rss());
}

TEST(AllocatorsTest, NoSettingIsAdvisedForPagesWithSurvivors) {
  for (const char* allocator : {kJemalloc, kTcmalloc, kMimalloc}) {
    SCOPED_TRACE(allocator);
    // The mended program's pages are empty, and these return them.
    const Environment environment =
        Over(allocator, {{"MALLOC_CONF", "dirty_decay_ms:0"},
                         {"MIMALLOC_DECOMMIT_DELAY", "0"},
                         {"MIMALLOC_PURGE_DELAY", "0"}});
    const Patient patient(Scene({"survivors"}, environment));
    const Why why = patient.Ask();
    EXPECT_THAT(why["advice"].dump(), Not(HasSubstr("empty pages")));
    const Patient mended(Scene({"survivors", "mended"}, environment));
    mended.Remedy();
    ExpectKept(Promise(why, "separate_lifetimes"),
               patient.Rss() - mended.Rss());
  }
}

}  // namespace
}  // namespace heapsift::test

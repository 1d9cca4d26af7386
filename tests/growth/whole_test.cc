// Growth that shows in RSS or the heap before it does in any site, on real
// processes. A rate depends on the machine's clock but not on its speed, since
// the scenes catch up.

#include <cmath>
#include <regex>

#include "tests/growth/grower_test.h"
#include "tests/harness/memory_cgroup.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::Contains;

Command Climber(const std::string& scene, Environment environment = {}) {
  return {.argv = {Runfile("tests/growth/climber"), scene},
          .environment = std::move(environment)};
}

Command Java(const std::string& scene, const std::string& heap) {
  return {.argv = {"java", "-Xms" + heap, "-Xmx" + heap, "-XX:+UseSerialGC",
                   "-cp", Runfile("tests/growth/service.jar"), "Service",
                   scene}};
}

class Subject {
 public:
  explicit Subject(Command command)
      : process_(Profiled(Seeded(std::move(command)), directory_.path())) {}

  pid_t pid() const { return process_.pid(); }
  void Await(int second) const {
    ASSERT_TRUE(WaitUntil([&] {
      return std::ssize(Lines(process_.out())) >= second;
    })) << process_.err();
  }
  int AwaitSignal() { return process_.Wait().signal; }
  Why Ask() const { return Why(pid(), {"--no-dwarf"}); }
  Why AskAt(int second) const {
    Await(second);
    return Ask();
  }
  void KillAt(int second) {
    Await(second);
    process_.Signal(SIGKILL);
    process_.Wait();
  }

 private:
  static Command Seeded(Command command) {
    command.environment["HEAPSIFT_SEED"] = "1";
    return command;
  }

  ScratchDirectory directory_;
  Process process_;
};

void ExpectRate(const nlohmann::json& trend, double mebibytes, const Why& why) {
  ASSERT_EQ(trend["verdict"], "growing") << why["growth"];
  EXPECT_NEAR(trend["bytes_per_second"].get<double>() / kMebibyte, mebibytes,
              0.3 * mebibytes)
      << why["growth"];
}
void ExpectRateOf(const std::string& site, double mebibytes, const Why& why) {
  SCOPED_TRACE(site);
  ExpectRate(why.SitesUnder(site).at(0), mebibytes, why);
}

TEST(WholeTest, BlocksThatAreReplacedOrResizedStillGrow) {
  const Subject table(Climber("table"));
  const Subject buffers(Climber("buffers"));
  const Subject histories(
      Climber("histories", {{"HEAPSIFT_SAMPLE_BYTES", "32K"}}));
  const Subject python(
      {.argv = {"/usr/bin/python3",
                Runfile("tests/growth/programs/rewriter.py")}});
  for (const int second : {10, 14}) {
    for (const auto& [subject, site] : {std::pair(&table, "Store"),
                                        {&buffers, "Append"},
                                        {&histories, "Record"},
                                        {&python, "record"}}) {
      const Why why = subject->AskAt(second);
      ExpectRateOf(site, 4, why);
      EXPECT_EQ(why["trends"]["rss"]["verdict"], "growing") << site;
      EXPECT_THAT(why["answer"],
                  ContainsRegex("^[^:]* is growing by [0-9.]+ MiB/s: "));
    }
  }
}

TEST(WholeTest, ALeakThatIsSpreadThinShowsInTheHeapAndItsCaller) {
  const Why why = Subject(Climber("spread")).AskAt(6);
  ExpectRate(why["trends"]["heap"], 6, why);
  ExpectRate(why["trends"]["rss"], 6, why);
  EXPECT_THAT(why["growth"], ContainsRegex("spread over .* under Dispatch"));
  EXPECT_THAT(why.FactIds(), Contains("look_under"));
  EXPECT_THAT(why.FactIds(), Not(Contains("unsettled")));
}

TEST(WholeTest, ARateIsThePresentOne) {
  Subject paces(Climber("paces", {{"HEAPSIFT_SAMPLE_BYTES", "16K"}}));
  paces.KillAt(12);
  const Why why = paces.Ask();
  const double age = why["age_seconds"];
  ExpectRateOf("Slowing", 1.5 * std::sqrt(12 / age), why);
  ExpectRateOf("Halving", 2, why);
  ExpectRateOf("Hastening", 8 * age / 12, why);
  EXPECT_THAT(why["answer"], HasSubstr("was growing by"));
  EXPECT_THAT(why["growth"], HasSubstr("still was when it was last seen"));
}

TEST(WholeTest, MemoryThatIsTouchedLaterGrowsWhereItWasReserved) {
  const Subject mapping(Climber("touched_mapping"));
  const Subject block(Climber("touched_block"));
  for (const Subject* subject : {&mapping, &block}) {
    const Why why = subject->AskAt(3);
    ExpectRate(why["trends"]["rss"], 5, why);
    ExpectRateOf("ReserveArena", 5, why);
    EXPECT_THAT(why["growth"], ContainsRegex("^The memory of ReserveArena"));
    EXPECT_THAT(why.FactIds(), Not(Contains("unmap")));
  }
}

TEST(WholeTest, WorkersThatCopyInheritedPagesAreNotSteady) {
  const Subject sharing(Climber("shared"));
  const Subject copying(Climber("copied"));
  copying.Await(5);
  const Why why(copying.pid(), {"--tree", "--no-dwarf", "--no-holders"});
  EXPECT_EQ(why["trends"]["rss"]["verdict"], "unknown") << why["growth"];
  EXPECT_THAT(why.FactIds(), Contains("copied_in_watch")) << why["growth"];
  EXPECT_THAT(OutputOf(HeapsiftCommand(
                  {"top", "--tree", std::to_string(copying.pid())})),
              Not(ContainsRegex("is steady[.:]")));
  const Why level(sharing.pid(), {"--tree", "--no-dwarf", "--no-holders"});
  EXPECT_EQ(level["trends"]["rss"]["verdict"], "steady") << level["growth"];
}

TEST(WholeTest, CopiesBesideALeakLeaveItsRateALowerBound) {
  const Subject subject(Climber("copied_and_leaked"));
  subject.Await(5);
  const Why why(subject.pid(), {"--tree", "--no-dwarf", "--no-holders"});
  EXPECT_THAT(why["answer"], ContainsRegex("growing by more than"));
  EXPECT_THAT(why.FactIds(), Contains("copied_in_watch")) << why["growth"];
  EXPECT_THAT(why.FactIds(), Not(Contains("runs_out_of_memory")));
}

TEST(WholeTest, JavaGrowsInsideAHeapOfFixedSize) {
  const Why why = Subject(Java("leak", "2g")).AskAt(10);
  ExpectRate(why["trends"]["rss"], 4.8, why);
  EXPECT_THAT(why.FactIds(), Contains("being_touched")) << why["growth"];
}

TEST(WholeTest, AJavaLeakOfZlibIsOneRowInOneUnit) {
  const Subject java(Java("streams", "2g"));
  const Why why = java.AskAt(10);
  const std::vector<nlohmann::json> rows = why.SitesUnder("deflateInit2_");
  ASSERT_EQ(rows.size(), 1) << why.Summary();
  ASSERT_EQ(rows[0]["verdict"], "growing");
  // Most of each block is never touched.
  const double rate = rows[0]["resident_bytes_per_second"];
  EXPECT_LT(rate, rows[0]["bytes_per_second"].get<double>() / 2);
  std::smatch shown;
  const std::string text =
      OutputOf(HeapsiftCommand({"why", std::to_string(java.pid())}));
  ASSERT_TRUE(std::regex_search(
      text, shown, std::regex("deflateInit2_.*; growing ([0-9.]+) MiB/s")))
      << text;
  EXPECT_NEAR(std::stod(shown[1]) * kMebibyte, rate, 0.4 * rate);
}

TEST(WholeTest, NeitherADropNorAPauseMakesALeakSteady) {
  const Subject drop(Climber("drop"));
  const Subject pause(Climber("pause"));
  for (int second = 5; second <= 13; ++second) {
    const Why dropped = drop.AskAt(second);
    EXPECT_THAT(dropped["answer"], Not(HasSubstr("is steady"))) << second;
    for (const nlohmann::json& site : dropped.SitesUnder("Store"))
      EXPECT_NE(site["verdict"], "steady") << second;
    const Why paused = pause.AskAt(second);
    // Once it has paused for as long as it grew, it is steady.
    if (paused["age_seconds"] > 15) continue;
    EXPECT_THAT(paused["growth"], ContainsRegex("^BigLeak")) << second;
  }
  ExpectRateOf("Store", 5, drop.AskAt(14));
}

TEST(WholeTest, ADeadProcessKeepsItsLeakedThreads) {
  Subject threads(Climber("threads"));
  threads.KillAt(6);
  const Why why = threads.Ask();
  EXPECT_THAT(why["growth"], ContainsRegex("^StartRequest .*had been growing"));
  EXPECT_THAT(why["answer"],
              ContainsRegex("[0-9]{3} threads from StartRequest"));
  EXPECT_THAT(why.FactIds(), Contains("end_threads"));
  EXPECT_THAT(why.FactIds(), Not(Contains("not_in_sites")));
  ExpectRate(why["trends"]["rss"], 5.3, why);
}

TEST(WholeTest, AnOomKillByFragmentationIsNamedWithItsLimit) {
  constexpr uint64_t kLimit = 120 << 20;
  const MemoryCgroup cgroup(kLimit);
  if (!cgroup.limited()) GTEST_SKIP() << "cannot make a memory cgroup";
  Subject victim(cgroup.Inside(Climber("fragments")));
  ASSERT_EQ(victim.AwaitSignal(), SIGKILL);
  const Why why = victim.Ask();
  EXPECT_THAT(why["answer"], HasSubstr("OOM kill at a limit of 120.0 MiB"));
  EXPECT_EQ(why["last_seen"]["limit"], kLimit);
  EXPECT_GT(why["last_seen"]["rss"], 0.8 * kLimit);
  EXPECT_LT(why["malloc_requested"], kLimit / 3);
  EXPECT_THAT(why.FactIds(), Contains("outside_sites"));
  EXPECT_THAT(why.FactIds(), Not(Contains("look_at_blocks")));
}

TEST(WholeTest, AnyOtherKillIsNoOomKill) {
  const MemoryCgroup cgroup(200 << 20);
  if (!cgroup.limited()) GTEST_SKIP() << "cannot make a memory cgroup";
  Subject victim(cgroup.Inside(Climber("table")));
  victim.KillAt(3);
  const Why why = victim.Ask();
  EXPECT_TRUE(why["oom_kill"].is_null());
  EXPECT_THAT(why["answer"], HasSubstr("kill or crash"));
  EXPECT_THAT(
      why["notes"].dump(),
      ContainsRegex("RSS was [0-9]+% of its cgroup's limit of 200.0 MiB"));
}

TEST(WholeTest, MetricsFollowTheWholeProcess) {
  const Subject spread(Climber("spread"));
  const Subject touched(Climber("touched_mapping"));
  const std::string address = "127.0.0.1:" + std::to_string(FreeLoopbackPort());
  const Process server(HeapsiftCommand({"serve", "--listen", address}));
  const std::regex growth(R"(growth_bytes_per_second\{.*\} (.+))");
  for (const auto& [subject, rate] : {std::pair(&spread, 6), {&touched, 5}}) {
    const std::string url =
        address + "/metrics?pid=" + std::to_string(subject->pid());
    std::string metrics;
    EXPECT_TRUE(WaitUntil([&, rate = rate] {
      metrics = RunCommand({.argv = {"curl", "-s", "--noproxy", "*", url}}).out;
      std::smatch value;
      return std::regex_search(metrics, value, growth) &&
             std::abs(std::stod(value[1]) / kMebibyte / rate - 1) < 0.3;
    })) << metrics;
    EXPECT_THAT(metrics, HasSubstr("heapsift_time_to_limit_seconds{"));
  }
}

}  // namespace
}  // namespace heapsift::test

#include "cli/system/oom_kills.h"

#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/system.h"

namespace heapsift::cli {
namespace {

constexpr int64_t kSecond = kNanosPerSecond;
constexpr int64_t kHour = 3600 * kSecond;
constexpr int64_t kBoot = 1'700'000'000 * kSecond;
constexpr uint64_t kHostPids = 4026531836;
constexpr uint64_t kContainerPids = 4026532999;

// A process, and a kill in the log that agrees with it in every way.
class OomKillsTest : public testing::Test {
 protected:
  OomKillsTest() {
    header_.process = {.pid = 71,
                       .pid_namespace = kHostPids,
                       .start_nanos = kBoot + 100 * kSecond,
                       .start_monotonic_nanos = 100 * kSecond};
    std::strcpy(header_.process.program, "a-shop-with-a-long-name");
    header_.kernel.look_monotonic_nanos = kHour;
    header_.kernel.resident = 950;
    header_.kernel.limit = 1024;
    kill().nanos = kHour + kSecond;
    kill().pid = 71;
    kill().name = "a-shop-with-a-l";
    kill().resident = 1000;
    kill().by_cgroup = true;
    kill().limit = 1024;
    kill().cgroup = "/pod/app";
  }
  ~OomKillsTest() override { std::filesystem::remove_all(root_); }

  LoggedKill& kill() { return witnesses_.log.kills.at(0); }
  std::optional<OomKill> Find() const {
    return FindOomKill(header_, cgroup_lines_, witnesses_);
  }

  void MoveIntoContainer() {
    header_.process.pid = 1;
    header_.process.pid_namespace = kContainerPids;
  }

  // Leaves only the cgroup, which had 2 kills when the process last looked.
  void Count(int kills, const std::string& path = "/pod/app",
             const std::string& limit = "1024") {
    witnesses_.log = {};
    header_.kernel.oom_kills_plus_one = 3;
    cgroup_lines_ = "0::" + path;
    std::filesystem::create_directories(root_ + path);
    std::ofstream(root_ + path + "/memory.events") << "oom_kill " << kills;
    std::ofstream(root_ + path + "/memory.current") << 0;
    std::ofstream(root_ + path + "/memory.max") << limit;
  }

  const std::string root_ = testing::TempDir() + "/oom_kills";
  LedgerHeader header_;
  std::string cgroup_lines_ = "0::/pod/app\n";
  OomWitnesses witnesses_ = {
      .boot_nanos = kBoot,
      .pid_namespace = kHostPids,
      .log = {.kills = std::vector<LoggedKill>(1), .whole_since_nanos = 0},
      .mounts = {"1 2 0:3 / " + root_ + " rw - cgroup2 cgroup2 rw\n"}};
};

TEST_F(OomKillsTest, TheLogGivesTheLimitTheSizeAndTheTime) {
  const OomKill found = Find().value();
  EXPECT_EQ(found.witness, OomKill::kKernelLog);
  EXPECT_TRUE(found.by_cgroup);
  EXPECT_EQ(found.limit, 1024);
  EXPECT_EQ(found.resident, 1000);
  EXPECT_EQ(found.monotonic_nanos, kHour + kSecond);
  header_.ending = Ending::kExit;
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, AnOlderLedgerHasOnlyItsLastSample) {
  header_.kernel = {};
  header_.totals.last_sample_monotonic_nanos = kHour;
  cgroup_lines_ = "";
  EXPECT_TRUE(Find());
  kill().nanos += kHour;
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, ALedgerOfAnotherBootHasNoWitness) {
  witnesses_.boot_nanos += 60 * kSecond;
  EXPECT_FALSE(Find());
  Count(3);
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, OthersThatHadItsPidAreNotTakenForIt) {
  const LoggedKill own = kill();
  kill().nanos = kHour - 10 * kSecond;
  EXPECT_FALSE(Find());
  kill().nanos = 2 * kHour;
  kill().resident = 500;
  EXPECT_FALSE(Find());
  kill().nanos = kHour + 60 * kSecond;
  kill().name = "cc1plus";
  EXPECT_FALSE(Find());
  // Nor is one that comes later still, however much it is like it.
  witnesses_.log.kills.push_back(own);
  witnesses_.log.kills.back().nanos = kHour + 90 * kSecond;
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, AnotherPidOrCgroupIsAnotherProcess) {
  kill().cgroup = "/pod/webapp";
  EXPECT_FALSE(Find());
  kill().cgroup = "/pod/app";
  kill().pid = 72;
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, ItMayLieIdleForHours) {
  kill().nanos = 5 * kHour;
  EXPECT_EQ(Find().value().monotonic_nanos, 5 * kHour);
}

TEST_F(OomKillsTest, ItMayRenameItselfAndGrowUnseen) {
  kill().name = "worker 3";
  header_.kernel.resident = 10;
  EXPECT_TRUE(Find());
}

TEST_F(OomKillsTest, TheLogsClockIsNotTheLedgers) {
  kill().nanos = kHour - kSecond;
  EXPECT_EQ(Find().value().monotonic_nanos, kHour);
  header_.kernel.look_monotonic_nanos = 1000 * kHour;
  kill().nanos = 1000 * kHour - 1000 * kSecond;
  EXPECT_FALSE(Find());
  witnesses_.monotonic_per_log_time = 1.0003;
  EXPECT_TRUE(Find());
}

TEST_F(OomKillsTest, InAContainerEverySignMustAgree) {
  MoveIntoContainer();
  const LoggedKill own = kill();
  for (const char* lines : {"0::/pod/app", "0::/app", "0::/"}) {
    cgroup_lines_ = lines;
    EXPECT_TRUE(Find()) << lines;
  }
  using Change = void (*)(LoggedKill&);
  for (const Change change : std::initializer_list<Change>{
           [](LoggedKill& other) { other.name = "cc1plus"; },
           [](LoggedKill& other) { other.resident = 500; },
           [](LoggedKill& other) { other.nanos += kHour; },
           [](LoggedKill& other) { other.limit = 2048; },
           [](LoggedKill& other) { other.cgroup = ""; }}) {
    kill() = own;
    kill().pid = header_.process.pid;
    change(kill());
    EXPECT_FALSE(Find());
  }
}

TEST_F(OomKillsTest, InAContainerNoOtherProcessMayFit) {
  MoveIntoContainer();
  kill().namesakes = {100};
  EXPECT_TRUE(Find());
  kill().namesakes = {100, 900};
  EXPECT_FALSE(Find());
  kill().namesakes = {};
  witnesses_.log.kills.push_back(kill());
  witnesses_.log.kills.back().nanos += 30 * kSecond;
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, ItMayDieWithAGroupAboveItsCgroup) {
  MoveIntoContainer();
  kill().cgroup = "/pod";
  kill().limit = 4096;
  EXPECT_FALSE(Find());
  kill().with_group = true;
  EXPECT_EQ(Find().value().limit, 4096);
}

TEST_F(OomKillsTest, TheCgroupsCountMustHaveRisen) {
  Count(2);
  EXPECT_FALSE(Find());
  Count(3);
  EXPECT_EQ(Find().value().witness, OomKill::kCgroupCount);
  EXPECT_EQ(Find().value().limit, std::nullopt);
  header_.kernel.oom_kills_plus_one = 0;
  EXPECT_FALSE(Find());
  Count(3);
  cgroup_lines_ = "0::/pod/app/gone";
  EXPECT_FALSE(Find());
}

TEST_F(OomKillsTest, AWholeLogThatDoesNotNameItOutweighsTheCount) {
  Count(3);
  witnesses_.log.whole_since_nanos = kHour / 2;
  EXPECT_FALSE(Find());
  witnesses_.log.whole_since_nanos = 2 * kHour;
  EXPECT_TRUE(Find());
  witnesses_.log.whole_since_nanos = 0;
  MoveIntoContainer();
  EXPECT_TRUE(Find());
}

TEST_F(OomKillsTest, ThePathOfAContainerMayLeadToAnotherCgroup) {
  Count(3, "/");
  EXPECT_TRUE(Find());
  Count(3, "/", "max");
  EXPECT_FALSE(Find());
  // Here the limit was only raised after the kill.
  Count(3, "/pod/app", "2048");
  EXPECT_TRUE(Find());
  MoveIntoContainer();
  EXPECT_FALSE(Find());
  Count(3, "/");
  EXPECT_FALSE(Find());
}

}  // namespace
}  // namespace heapsift::cli

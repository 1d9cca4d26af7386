#include "cli/system/oom_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace heapsift::cli {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

// The kills in a log of these messages, which are a millisecond apart.
std::vector<LoggedKill> KillsIn(const std::vector<std::string>& messages) {
  std::string records;
  for (size_t i = 0; i < messages.size(); ++i) {
    absl::StrAppend(&records, "3,", i, ",", 9'000'000 + 1000 * i, ",-;",
                    messages[i], "\n");
  }
  return ParseOomLog(records, 4096).kills;
}

std::string Killed(const std::string& cause, int pid,
                   const std::string& name = "shop") {
  return absl::StrCat(cause, "Killed process ", pid, " (", name,
                      ") total-vm:9000kB, anon-rss:1000kB, file-rss:20kB, "
                      "shmem-rss:4kB, UID:0 pgtables:88kB oom_score_adj:0");
}

constexpr char kByCgroup[] = "Memory cgroup out of memory: ";
constexpr char kInvoked[] = "shop invoked oom-killer: gfp_mask=0xcc0, order=0";
constexpr char kLimit[] = "memory: usage 2040kB, limit 2048kB, failcnt 31";
constexpr char kConstraint[] =
    "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,"
    "mems_allowed=0,oom_memcg=/pod,task_memcg=/pod/app,task=shop,pid=71,uid=0";
constexpr char kGlobalConstraint[] =
    "oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,"
    "mems_allowed=0,global_oom,task_memcg=/app,task=shop,pid=71,uid=0";

TEST(OomLogTest, ReadsTheKillOfACgroup) {
  const std::vector<LoggedKill> kills = KillsIn(
      {kInvoked, kLimit, "swap: usage 0kB, limit 0kB, failcnt 0",
       "[  pid  ]   uid  tgid total_vm  rss rss_anon rss_file rss_shmem name",
       "[     69]     0    69     2250   10        9        1     0 0 workshop",
       "[     70]     0    70     2250   30       29        1     0 0 shop",
       "[     71]     0    71     2250  256      250        5     1 0 shop",
       kConstraint, Killed(kByCgroup, 71),
       "oom_reaper: reaped process 71 (shop), now anon-rss:0kB, file-rss:0kB"});
  ASSERT_THAT(kills, SizeIs(1));
  EXPECT_EQ(kills[0].nanos, 9'008'000'000);
  EXPECT_EQ(kills[0].pid, 71);
  EXPECT_EQ(kills[0].name, "shop");
  EXPECT_EQ(kills[0].resident, 1024 << 10);
  EXPECT_TRUE(kills[0].by_cgroup);
  EXPECT_EQ(kills[0].limit, 2048 << 10);
  EXPECT_EQ(kills[0].cgroup, "/pod/app");
  EXPECT_THAT(kills[0].namesakes, ElementsAre(30 * 4096));
}

TEST(OomLogTest, ReadsOldKernelsWhichMaySacrificeAChild) {
  for (const std::string uid : {"", ", UID 0,"}) {
    const std::vector<LoggedKill> kills = KillsIn(
        {kInvoked, "Task in /pod/app killed as a result of limit of /pod",
         kLimit, "memory+swap: usage 2040kB, limit 4096kB, failcnt 0",
         absl::StrCat(kByCgroup,
                      "Kill process 70 (boss) score 999 or sacrifice child"),
         "Killed process 71 (shop)" + uid +
             " total-vm:9000kB, anon-rss:1000kB, file-rss:24kB"});
    ASSERT_THAT(kills, SizeIs(1));
    EXPECT_EQ(kills[0].pid, 71);
    EXPECT_EQ(kills[0].name, "shop");
    EXPECT_EQ(kills[0].resident, 1024 << 10);
    EXPECT_TRUE(kills[0].by_cgroup);
    EXPECT_EQ(kills[0].limit, 2048 << 10);
    EXPECT_EQ(kills[0].cgroup, "/pod/app");
  }
}

TEST(OomLogTest, JoinsALineThatIsInPieces) {
  const OomLog log = ParseOomLog(
      "6,1,5,c;Task in \n4,2,5,+;/app\n4,3,5,+; killed as a result of limit of "
      "\n4,4,5,+;/\n3,5,5,-;" +
          Killed("", 71),
      4096);
  ASSERT_THAT(log.kills, SizeIs(1));
  EXPECT_EQ(log.kills[0].cgroup, "/app");
}

TEST(OomLogTest, AKillForTheWholeMachineHasNoLimit) {
  const std::vector<LoggedKill> kills = KillsIn(
      {kInvoked, kLimit, "Out of memory and no killable processes...", kInvoked,
       kGlobalConstraint, Killed("Out of memory: ", 71),
       Killed("Out of memory (oom_kill_allocating_task): ", 72),
       "Out of memory: Kill process 73 (shop) score 9 or sacrifice child",
       Killed("", 73)});
  ASSERT_THAT(kills, SizeIs(3));
  EXPECT_EQ(kills[0].cgroup, "/app");
  for (const LoggedKill& kill : kills) {
    EXPECT_FALSE(kill.by_cgroup);
    EXPECT_EQ(kill.limit, std::nullopt);
  }
}

TEST(OomLogTest, AGroupSharesOneReport) {
  const std::vector<LoggedKill> kills = KillsIn(
      {kInvoked, kLimit, "[ 70] 0 70 9 9 0 init", "[ 71] 0 71 9 9 0 shop",
       kConstraint, Killed(kByCgroup, 71),
       "Tasks in /pod are going to be killed due to memory.oom.group set",
       Killed(kByCgroup, 70, "init"), Killed(kByCgroup, 71),
       Killed(kByCgroup, 99)});
  ASSERT_THAT(kills, SizeIs(3));
  EXPECT_FALSE(kills[0].with_group);
  EXPECT_EQ(kills[1].name, "init");
  EXPECT_EQ(kills[1].limit, 2048 << 10);
  EXPECT_EQ(kills[1].cgroup, "/pod");
  EXPECT_TRUE(kills[1].with_group);
  EXPECT_EQ(kills[2].limit, std::nullopt);
}

TEST(OomLogTest, AKillWithoutAReportDoesNotTakeAnothers) {
  const std::vector<LoggedKill> kills =
      KillsIn({kInvoked, kLimit, kConstraint, Killed(kByCgroup, 71),
               Killed(kByCgroup, 72)});
  ASSERT_THAT(kills, SizeIs(2));
  EXPECT_TRUE(kills[1].by_cgroup);
  EXPECT_EQ(kills[1].limit, std::nullopt);
  EXPECT_EQ(kills[1].cgroup, "");

  const OomLog late =
      ParseOomLog(absl::StrCat("6,1,5,-;", kLimit, "\n3,2,60000000,-;",
                               Killed(kByCgroup, 71)),
                  4096);
  EXPECT_EQ(late.kills.at(0).limit, std::nullopt);
}

TEST(OomLogTest, BelievesOnlyTheKernel) {
  const std::string kill = Killed(kByCgroup, 71);
  EXPECT_THAT(ParseOomLog("3,1,5,-,caller=T9;" + kill, 4096).kills, SizeIs(1));
  EXPECT_THAT(ParseOomLog("11,1,5,-;" + kill, 4096).kills, IsEmpty());
  EXPECT_THAT(ParseOomLog("6,1,5,-;usb\n 3,2,5,-;" + kill, 4096).kills,
              IsEmpty());
  EXPECT_THAT(KillsIn({"audit: name=" + kill, "x\\x0a3,2,5,-;" + kill,
                       "Killed process [71]: segfault at 0"}),
              IsEmpty());
}

TEST(OomLogTest, ANameMayHoldAnything) {
  const std::vector<LoggedKill> kills =
      KillsIn({Killed(kByCgroup, 71, ") total-vm:\\xc3\\xa9\\x5c"),
               Killed(kByCgroup, 72, " anon-rss:7kB")});
  ASSERT_THAT(kills, SizeIs(2));
  EXPECT_EQ(kills[0].name, ") total-vm:\xc3\xa9\\");
  EXPECT_EQ(kills[1].resident, 1024 << 10);
}

TEST(OomLogTest, KnowsSinceWhenItHasLostNothing) {
  const auto since = [](const char* records) {
    return ParseOomLog(records, 4096).whole_since_nanos;
  };
  EXPECT_EQ(since(""), std::nullopt);
  EXPECT_EQ(since("6,0,3,-;a\n14,1,4,-;b\n6,2,5,-;c\n"), 0);
  EXPECT_EQ(since("6,8,3,-;a\n6,9,4,-;b\n"), 3000);
  EXPECT_EQ(since("6,0,3,-;a\n6,9,4,-;b\n"), 4000);
}

}  // namespace
}  // namespace heapsift::cli

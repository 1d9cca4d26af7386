// Trees, names, dead processes and `ps`.

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/harness/ledgers.h"
#include "tests/why/holder_test.h"

namespace heapsift::test {
namespace {

class TargetsTest : public HolderTest {
 protected:
  // Under a name that no other process on the machine has.
  pid_t HoldAs(const std::string& name, const std::string& scene) {
    std::filesystem::copy_file(Runfile("tests/why/holder"),
                               directory_.Path(name),
                               std::filesystem::copy_options::skip_existing);
    return Start({.argv = {directory_.Path(name), scene}});
  }

  // Its status is left out, since other tests' damaged ledgers would fail it.
  static std::string Ps(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "ps");
    return RunCommand(HeapsiftCommand(arguments)).out;
  }

  const std::string name_ = "held" + std::to_string(getpid());
};

TEST_F(TargetsTest, ATreeCountsInheritedBytesOnce) {
  const pid_t parent = Hold("prefork", {{"HEAPSIFT_SAMPLE_BYTES", "32K"}});
  const Why why(parent, {"--tree"});
  SCOPED_TRACE(why.Summary());
  EXPECT_EQ(why["processes"], 9);
  EXPECT_NEAR(why.Rss(), 146 * kMebibyte, 7 * kMebibyte);
  EXPECT_NEAR(why.Part("malloc_in_use"), 140 * kMebibyte, 4 * kMebibyte);
  EXPECT_EQ(why.Under("LoadModel"), 100 * kMebibyte);
  EXPECT_NEAR(why.Under("Work"), 39 * kMebibyte, 6 * kMebibyte);
  EXPECT_EQ(Why(parent).Under("Work"), 0);

  const std::string path = directory_.Path("tree.pb.gz");
  Heapsift({"dump", "--tree", pid(), "-o", path});
  const Profile profile = ReadProfile(path);
  EXPECT_EQ(profile.Under("LoadModel").inuse_space, 100 * kMebibyte);
  EXPECT_NEAR(profile.Under("LoadModel").alloc_space, 100 * kMebibyte,
              kMebibyte);
  EXPECT_NEAR(profile.Under("Work").inuse_space, 39 * kMebibyte, 6 * kMebibyte);
  EXPECT_THAT(Heapsift({"top", "--tree", pid(), "--interval", "100ms"}),
              HasSubstr("with 8 descendants"));
}

TEST_F(TargetsTest, ATreesPeaksCountInheritedBytesOnce) {
  Hold("rebuilders");
  const std::string path = directory_.Path("peaks.pb.gz");
  Heapsift({"dump", "--tree", "--peak", pid(), "-o", path});
  EXPECT_EQ(ReadProfile(path).Under("Table").inuse_space,
            (40 + 2 * 8) * kMebibyte);
}

TEST_F(TargetsTest, DifferentPagesAtOneAddressEachCount) {
  Hold("generations");
  Command command = HeapsiftCommand({"why", "--json", "--tree", pid()});
  EXPECT_NEAR(Why(command).Rss(), 132 * kMebibyte, 5 * kMebibyte);
  if (geteuid() != 0) return;
  command.argv.insert(command.argv.begin(),
                      {"setpriv", "--bounding-set=-sys_admin"});
  EXPECT_NEAR(Why(command).Rss(), 132 * kMebibyte, 5 * kMebibyte);
}

TEST_F(TargetsTest, ADeadProcessShowsWhatItCommittedOfAReservation) {
  const pid_t dead = Hold("committed");
  EXPECT_EQ(Why(dead).Under("Committed"), 64 * kMebibyte);
  holder().Signal(SIGKILL);
  holder().Wait();
  EXPECT_EQ(Why(dead).Under("Committed"), 64 * kMebibyte);
}

TEST_F(TargetsTest, ADeadTreeIsStillOneService) {
  const pid_t parent = Hold("prefork", {{"HEAPSIFT_SAMPLE_BYTES", "32K"}});
  const std::string pid = this->pid();
  holders_.clear();
  ASSERT_TRUE(WaitUntil([&] {
    return Ps({"--live", "--json", pid}) == "[]\n";
  }));
  const Why why(parent, {"--tree"});
  EXPECT_EQ(why["processes"], 9);
  EXPECT_NEAR(why["malloc_requested"], 139 * kMebibyte, 6 * kMebibyte);
}

TEST_F(TargetsTest, ADeadProcessGivesWhatItsLedgerKnows) {
  const pid_t dead = Hold("mappings");
  holder().Signal(SIGKILL);
  holder().Wait();
  const Why why(dead);
  EXPECT_TRUE(why["rss"].is_null());
  EXPECT_TRUE(why["memory"]["allocator_free"].is_null());
  EXPECT_EQ(why.Under("MapSegment"), 100 * kMebibyte);
  const std::string screen = Heapsift({"why", pid()});
  EXPECT_THAT(Lines(screen)[0], ContainsRegex("dead.*100.0 MiB of mappings"));
  EXPECT_THAT(screen, HasSubstr("cannot be known"));
}

TEST_F(TargetsTest, WithoutPermissionItSaysWhatIsMissing) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to give up part of it";
  Hold("mappings");
  // It may still read root's files, but not a process that has more rights.
  Command command = HeapsiftCommand({"why", "--json", pid()});
  command.argv.insert(
      command.argv.begin(),
      {"setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon"});
  const Why why(command);
  EXPECT_GT(why.Rss(), 100 * kMebibyte);
  EXPECT_TRUE(why["memory"]["mappings"].is_null());
  EXPECT_EQ(why.Under("MapSegment"), 100 * kMebibyte);
  EXPECT_THAT(why.FactIds(), testing::Contains("unread_pages"));
}

TEST_F(TargetsTest, ANameWillDoUnlessItIsAmbiguous) {
  const pid_t first = HoldAs(name_, "mappings");
  EXPECT_EQ(Why(HeapsiftCommand({"why", "--json", name_}))["pid"], first);
  HoldAs(name_, "mappings");
  const Outcome outcome = RunCommand(HeapsiftCommand({"why", name_}));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr(std::to_string(first)),
                                          HasSubstr(pid())));
  EXPECT_THAT(RunCommand(HeapsiftCommand({"why", name_ + "x"})).err,
              HasSubstr(name_ + "x"));
}

TEST_F(TargetsTest, ANameLeadsToTheRootOfATree) {
  const pid_t parent = HoldAs(name_, "prefork");
  EXPECT_EQ(Why(HeapsiftCommand({"why", "--json", "--tree", name_}))["pid"],
            parent);
}

TEST_F(TargetsTest, ANameCannotDriveTheTerminal) {
  HoldAs("a\x1b[2Jb", "mixed");
  for (const char* flag : {"--json", "--tree"}) {
    EXPECT_THAT(Heapsift({"why", flag, pid()}), Not(HasSubstr("\x1b")));
  }
}

TEST_F(TargetsTest, PsGivesNoTotalOfUnknownHeaps) {
  Hold("prefork", {{"HEAPSIFT_LEDGER_DIR", "off"}});
  EXPECT_THAT(Lines(Ps({pid()})).back(), ContainsRegex("total +live +- "));
}

TEST_F(TargetsTest, PsShowsParentsAndTotalsAndSortsAndFilters) {
  const pid_t small = HoldAs(name_ + "s", "mappings");
  const pid_t parent = HoldAs(name_, "prefork");
  const std::vector<std::string> family = Lines(Ps({pid()}));
  ASSERT_EQ(family.size(), 11);
  EXPECT_THAT(
      family,
      testing::Contains(ContainsRegex(":[0-9]+ +" + pid() + " ")).Times(8));
  EXPECT_THAT(family.back(),
              ContainsRegex("total .* 9[0-9.]+ MiB .*9 processes"));
  const auto sorted =
      nlohmann::json::parse(Ps({name_, "--sort", "heap", "--json", "--live"}));
  ASSERT_EQ(sorted.size(), 10);
  EXPECT_EQ(sorted[9]["pid"], small);
  EXPECT_EQ(sorted[0]["parent_pid"], parent);
  EXPECT_EQ(Ps({pid(), "--dead", "--json"}), "[]\n");
  EXPECT_EQ(RunCommand(HeapsiftCommand({"ps", "--sort", "age"})).exit_code, 2);
}

}  // namespace
}  // namespace heapsift::test

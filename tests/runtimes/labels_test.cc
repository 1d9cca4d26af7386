// Threads' names, and the labels of heapsift_set_label.

#include <map>

#include "tests/runtimes/runtime_test.h"

namespace heapsift::test {
namespace {

class LabelsTest : public RuntimeTest {
 protected:
  void SetUp() override {
    Start({Runfile("tests/runtimes/tenants")}, RecordEverything());
  }

  static std::map<std::string, int64_t> RowsBy(const std::string& key,
                                               const Profile& profile) {
    std::map<std::string, int64_t> rows;
    for (Sample sample : profile.SamplesUnder("StoreRows"))
      rows[sample.labels[key]] += sample.values.inuse_objects;
    return rows;
  }
};

using Rows = std::map<std::string, int64_t>;

TEST_F(LabelsTest, SamplesCarryTheirThreadsNameAndLabels) {
  Kill();
  for (const Profile& profile : {Dump(), Dump({"--tree"})}) {
    EXPECT_EQ(RowsBy("thread", profile), (Rows{{"tenant-a", 1000},
                                               {"tenant-b", 10'000},
                                               {"tenant-c", 1000},
                                               {"pool-N-ioN", 200},
                                               {"http2-reader of", 300},
                                               {"a?[2Jb", 400},
                                               {"tenants", 770}}));
    EXPECT_EQ(RowsBy("customer", profile)["acme"], 750);
    EXPECT_EQ(RowsBy("route", profile)["/upload"], 70);
  }
  EXPECT_THAT(OutputOf(Pprof({"-tags", directory_.Path("dumped.pb.gz")})),
              ContainsRegex("thread:.*: tenant-b\n"));
}

TEST_F(LabelsTest, WhyAndTopGroupAndFilter) {
  EXPECT_THAT(Heapsift({"why", pid_}).out,
              HasSubstr("by thread: tenant-b 9.5 MiB"));
  Dump();
  for (const std::string& target : {pid_, std::string("dumped.pb.gz")}) {
    const std::string top =
        Heapsift({"top", target, "--by", "thread", "--interval", "100ms"}).out;
    EXPECT_THAT(top,
                ContainsRegex("9.5 MiB +[0-9.]+%  tenant-b: StoreRows[^\n]*\n "
                              "+976.6 KiB +[0-9.]+%  tenant-a: "));
    EXPECT_THAT(top, Not(HasSubstr("\x1b")));
  }
  EXPECT_EQ(Why(process_->pid(),
                {"--label", "customer = acme", "--label", "route=/upload"})
                .Under("StoreRows"),
            50'000);
  EXPECT_EQ(
      Dump({"--label", "thread=tenant-c"}).Under("StoreRows").inuse_objects,
      1000);
  EXPECT_THAT(Heapsift({"why", pid_, "--label", "thread=tenant-x"}).out,
              ContainsRegex("No block has thread=tenant-x.*tenant-b"));
  EXPECT_THAT(Heapsift({"why", pid_, "--label", "customer=acme"}).out,
              Not(HasSubstr("once much larger")));
  EXPECT_EQ(
      Heapsift({"why", pid_, "--by", "route", "--by", "thread"}).exit_code, 2);
  EXPECT_THAT(Heapsift({"why", pid_, "--by", "client"}).out,
              HasSubstr("customer, route, thread"));
  EXPECT_EQ(Heapsift({"why", pid_, "--label", "tenant-a"}).exit_code, 2);
}

TEST_F(LabelsTest, RacesAndStaleThreadsLeaveNothingBehind) {
  const Profile profile =
      ProfiledRun({.argv = {Runfile("tests/runtimes/tenants"), "hazards"},
                   .environment = RecordEverything()})
          .ExitProfile();
  EXPECT_EQ(profile.Under("StoreRows").inuse_objects, 2);
  for (const Sample& sample : profile.SamplesUnder("StoreRows")) {
    EXPECT_THAT(
        sample.labels,
        Not(testing::Contains(testing::Key(testing::StartsWith("key")))));
  }
}

TEST_F(LabelsTest, TheirNumberIsCappedVisibly) {
  const Profile profile =
      ProfiledRun({.argv = {Runfile("tests/runtimes/tenants"), "many"},
                   .environment = RecordEverything()})
          .ExitProfile();
  Rows rows = RowsBy("request", profile);
  EXPECT_LT(rows.size(), 2100);
  EXPECT_EQ(rows["7"], 1);
  EXPECT_EQ(rows["[overflow]"], 10'001 - static_cast<int64_t>(rows.size()));
  EXPECT_THAT(profile.Comment("label cap"), Not(IsEmpty()));
}

}  // namespace

}  // namespace heapsift::test

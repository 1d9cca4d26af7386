// Queries over running processes.

#include <memory>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::Not;

Command TwoLeaks(const std::string& scene, const std::string& seed = "1") {
  return {.argv = {Runfile("tests/pipeline/two_leaks"), scene},
          .environment = {{"HEAPSIFT_SAMPLE_BYTES", "16K"},
                          {"HEAPSIFT_SEED", seed}}};
}

class TreeTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(WaitUntil([&] { return VerdictOnLeak() == "growing"; }));
  }

  Why Tree() const { return Why(parent_.pid(), {"--tree", "--no-dwarf"}); }
  std::string VerdictOnLeak() const {
    if (parent_.out().empty()) return "";
    const auto sites = Tree().SitesUnder("Leak");
    return sites.empty() ? "" : sites[0].at("verdict");
  }
  void Pause(const std::string& pid) const {
    OutputOf(HeapsiftCommand({"set", pid, "--sample-bytes", "0"}));
    ASSERT_TRUE(WaitUntil(
        [&] { return std::ranges::count(Tree().FactIds(), "paused") != 0; }));
  }

  ScratchDirectory directory_;
  Process parent_{Profiled(TwoLeaks("child"), directory_.path())};
};

TEST_F(TreeTest, APausedParentDoesNotHideItsChildsLeak) {
  Pause(std::to_string(parent_.pid()));
  EXPECT_TRUE(WaitUntil([&] { return VerdictOnLeak() == "growing"; }));
}

TEST_F(TreeTest, APausedChildIsNotSteady) {
  Pause(Lines(parent_.out()).at(0));
  EXPECT_EQ(VerdictOnLeak(), "unknown");
  EXPECT_THAT(Tree().FactIds(), Not(Contains("no_growth")));
}

TEST(TimelineTest, ShowsOnlyTheChosenThread) {
  const ScratchDirectory directory;
  const Process process(Profiled(TwoLeaks("threads"), directory.path()));
  nlohmann::json timeline;
  ASSERT_TRUE(WaitUntil([&] {
    const std::string page =
        RunCommand(HeapsiftCommand({"report", std::to_string(process.pid()),
                                    "--label", "thread=small", "-o", "-"}))
            .out;
    const size_t start = page.find(R"({"subject")");
    if (start == std::string::npos) return false;
    timeline = nlohmann::json::parse(
        page.substr(start, page.find('<', start) - start))["timeline"];
    return timeline["seconds"] > 2;
  }));
  ASSERT_FALSE(timeline["whole"]["series"].empty());
  for (const nlohmann::json& series : timeline["whole"]["series"]) {
    for (const nlohmann::json& point : series["points"])
      EXPECT_LE(point[1], 1.05 * series["points"].back()[1].get<double>())
          << series["name"];
    EXPECT_NE(series["name"], "RSS");
  }
}

TEST(SeedTest, MakesASampleRepeatable) {
  const auto leaked = [](const std::string& seed) {
    return ProfiledRun(TwoLeaks("once", seed)).ExitProfile().Under("Leak");
  };
  EXPECT_EQ(leaked("7"), leaked("7"));
  EXPECT_NE(leaked("7"), leaked("8"));
}

TEST(DumpSizeTest, IsNoLargerThanGzipMakesIt) {
  for (const std::vector<std::string>& argv :
       {std::vector{Runfile("tests/growth/many_stacks")},
        TwoLeaks("child").argv}) {
    const ScratchDirectory directory;
    const Process process(Profiled(
        {.argv = argv, .environment = RecordEverything()}, directory.path()));
    ASSERT_TRUE(WaitUntil([&] { return !process.out().empty(); }));
    const std::string path = directory.Path("dump.pb.gz");
    OutputOf(
        HeapsiftCommand({"dump", std::to_string(process.pid()), "-o", path}));
    EXPECT_LE(ReadFile(path).size(),
              OutputOf({{"sh", "-c", "zcat $0 | gzip -6", path}}).size());
  }
}

}  // namespace
}  // namespace heapsift::test

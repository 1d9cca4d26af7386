// Profiles that other tools and earlier releases wrote.

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;

constexpr char kPprofData[] =
    "/usr/share/gocode/src/github.com/google/pprof/profile/testdata/";

class StoredTest : public testing::Test {
 protected:
  // What `pprof -proto` makes of its arguments.
  std::string Convert(std::vector<std::string> arguments) const {
    std::string path = directory_.Path("converted.pb.gz");
    arguments.insert(arguments.begin(),
                     {"-proto", "-symbolize=none", "-output=" + path});
    OutputOf(Pprof(arguments));
    return path;
  }
  static Why WhyOf(const std::string& path) {
    return Why(HeapsiftCommand({"why", "--json", path}));
  }
  // The sum of the last column, as pprof reads it.
  static int64_t TotalByPprof(const std::string& path) {
    const std::string raw = OutputOf(Pprof({"-raw", "-symbolize=none", path}));
    int64_t total = 0;
    for (const std::string& line :
         Lines(raw.substr(0, raw.find("\nLocations")))) {
      const size_t colon = line.find(": ");
      if (colon != std::string::npos &&
          line.find_first_not_of("-0123456789 ") == colon)
        total += std::stoll(line.substr(line.rfind(' ', colon)));
    }
    return total;
  }
  void ExpectEveryCommandToRead(const std::string& path) const {
    for (const char* command : {"why", "top"})
      OutputOf(HeapsiftCommand({command, path}));
    OutputOf(
        HeapsiftCommand({"report", path, "-o", directory_.Path("page.html")}));
    const bool is_difference =
        std::ranges::count(WhyOf(path).FactIds(), "difference") != 0;
    EXPECT_EQ(RunCommand(HeapsiftCommand({"diff", path, path})).exit_code,
              is_difference ? 1 : 0);
    OutputOf(
        HeapsiftCommand({"dump", path, "-o", directory_.Path("copy.pb.gz")}));
    EXPECT_EQ(WhyOf(directory_.Path("copy.pb.gz"))["sites"],
              WhyOf(path)["sites"]);
  }

  ScratchDirectory directory_;
};

TEST_F(StoredTest, OtherToolsProfilesHavePprofsTotals) {
  for (const char* name : {"java.heap", "cppbench.heap"}) {
    const std::string path = Convert({kPprofData + std::string(name)});
    ASSERT_GT(TotalByPprof(path), 0);
    EXPECT_EQ(WhyOf(path)["malloc_requested"], TotalByPprof(path)) << name;
    ExpectEveryCommandToRead(path);
  }
}

TEST_F(StoredTest, ADifferenceKeepsItsSign) {
  const ProfiledRun larger(
      {.argv = {Runfile("tests/pipeline/two_leaks"), "once"}});
  const std::string base = FindProfiles(larger.directory()).back();
  const std::string path = Convert(
      {"-diff_base=" + base, Runfile("tests/pipeline/testdata/0.2.0.pb.gz")});
  const Why why = WhyOf(path);
  EXPECT_LT(TotalByPprof(path), 0);
  EXPECT_EQ(why["malloc_requested"], TotalByPprof(path));
  EXPECT_EQ(why.Under("StartUp"), -8 * kMebibyte);
  EXPECT_THAT(why.FactIds(), testing::Contains("difference"));
  EXPECT_THAT(OutputOf(HeapsiftCommand({"top", path})), HasSubstr("-8.0 MiB"));
  ExpectEveryCommandToRead(path);
}

// Each is of a program that keeps 3 MiB from Load and 1 MiB from Index.
TEST_F(StoredTest, EachReleasesProfileOpensWhole) {
  for (const std::string release : {"0.1.0", "0.2.0"}) {
    const std::string path =
        Runfile("tests/pipeline/testdata/" + release + ".pb.gz");
    const Why why = WhyOf(path);
    EXPECT_EQ(why["program"], "app");
    EXPECT_GT(why["pid"], 0);
    EXPECT_EQ(why.Under("Load"), 3 * kMebibyte);
    EXPECT_EQ(why.Under("Index"), kMebibyte);
    EXPECT_EQ(why["peak"].is_null(), release == "0.1.0");
    ExpectEveryCommandToRead(path);
  }
}

TEST_F(StoredTest, OnePastTheLimitIsRefused) {
  const std::string path = directory_.Path("huge.pb");
  OutputOf({{"truncate", "--size=2G", path}});
  const Outcome outcome = RunCommand(HeapsiftCommand({"why", path}));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("over 1 GiB"));
}

}  // namespace
}  // namespace heapsift::test

// `heapsift report`, in a real browser.

#include <filesystem>

#include "tests/growth/grower_test.h"
#include "tests/harness/browser.h"

namespace heapsift::test {
namespace {

class ReportTest : public GrowerTest {
 protected:
  void TearDown() override {
    EXPECT_THAT(browser_.ConsoleMessages(), IsEmpty());
  }

  void Open(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"report", "-o", page_});
    OutputOf(HeapsiftCommand(arguments));
    browser_.Open(page_);
  }
  std::string Dump(const std::string& name) const {
    OutputOf(HeapsiftCommand({"dump", pid_, "-o", directory_.Path(name)}));
    return directory_.Path(name);
  }

  const std::string page_ = directory_.Path("page.html");
  Browser browser_;
};

TEST_F(ReportTest, ShowsALiveAndThenAKilledProcess) {
  Start({grower_, "serve"}, "32K", "7 s");
  Open({pid_});
  EXPECT_THAT(browser_.Text("#parts"), ContainsRegex("RSS.*blocks in use"));
  EXPECT_THAT(browser_.Text("#sites"),
              ContainsRegex("LoadConfig.*[0-9]% lost"));
  browser_.Click("#view option:last-child");
  browser_.Click(".frame[title^='[lost]']");
  EXPECT_EQ(browser_.Count(".frame[title^=LoadConfig]"), 1);
  EXPECT_EQ(browser_.Count(".frame[title^=main]"), 0);
  Kill();
  Open({pid_});
  EXPECT_THAT(browser_.Text("#growth"),
              ContainsRegex("^OnRetry .* had been growing"));
  EXPECT_THAT(browser_.Text("#timeline"), HasSubstr("last seen"));
  const size_t lines = browser_.Count("#timeline .series");
  EXPECT_GE(lines, 4);
  browser_.Click("#timeline button");
  EXPECT_EQ(browser_.Count("#timeline .series"), lines - 1);
  browser_.Click("#sites summary");
  EXPECT_THAT(browser_.Text("#sites pre"), ContainsRegex("OnRetry.*main"));

  const size_t frames = browser_.Count(".frame");
  browser_.Click(".frame[title^=LoadConfig]");
  EXPECT_THAT(
      browser_.Text("#detail"),
      ContainsRegex("^LoadConfig .*grower.cc:[0-9]+.: [12][0-9.]+ MiB"));
  EXPECT_EQ(browser_.Count(".frame[title^=OnRetry]"), 0);
  browser_.Click("#reset");
  EXPECT_EQ(browser_.Count(".frame"), frames);
  browser_.Type("#search", "onretry");
  EXPECT_THAT(browser_.Text(".frame.match"), HasSubstr("OnRetry (grower.cc:"));
  browser_.Click("#view option:nth-child(2)");
  EXPECT_THAT(browser_.Text("#matched"), HasSubstr("100.0%"));
}

TEST_F(ReportTest, ReadsAProfileAndComparesTwo) {
  Start({grower_, "serve"}, "4K", "1 s");
  const std::string before = Dump("before.pb.gz");
  Await("5 s");
  const std::string after = Dump("after.pb.gz");
  Open({after});
  EXPECT_THAT(browser_.Text("#sites"), HasSubstr("LoadConfig"));
  Open({after, "--base", before});
  EXPECT_THAT(browser_.Text("#changes tbody tr"),
              ContainsRegex("^.[0-9.]+ MiB.* 0 B .*OnRetry"));
  EXPECT_EQ(browser_.Count(".frame[title^=OnRetry]"), 1);

  WriteFile(before, "no profile");
  const Outcome refusal = RunCommand(
      HeapsiftCommand({"report", after, "--base", before, "-o", page_}));
  EXPECT_THAT(refusal.err, HasSubstr("before.pb.gz"));
  EXPECT_THAT(ReadFile(page_), HasSubstr("OnRetry"));
  EXPECT_EQ(
      RunCommand(HeapsiftCommand({"report", pid_, "-o", after})).exit_code, 2);
}

TEST_F(ReportTest, HoldsAHundredThousandStacksAndKeepsNamesAsText) {
  const std::string program = directory_.Path("<img src=x>");
  OutputOf({.argv = {"objcopy", "--strip-debug", "--redefine-sym",
                     "Hostile=</script><img/src=x>",
                     Runfile("tests/growth/many_stacks"), program}});
  Start({program}, "1", "ready");
  Open({pid_});
  EXPECT_LT(std::filesystem::file_size(page_), 10'000'000);
  EXPECT_EQ(browser_.Count("img"), 0);
  EXPECT_THAT(browser_.Text("#sites"), HasSubstr("</script><img"));
  EXPECT_THAT(browser_.Text("#cut"), HasSubstr("count under their callers"));
  browser_.Type("#search", "Branch7");
  browser_.SaveScreenshot("large.png");
  browser_.Type("#search", kEnterKey);
  EXPECT_THAT(browser_.Text("#detail"), HasSubstr("Branch7: 1.9 MiB"));
}

}  // namespace

}  // namespace heapsift::test

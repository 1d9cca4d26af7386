// What the page is given to draw. tests/changes checks that it draws that.

#include "cli/render/page.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> NamesIn(const Json& chart) {
  std::vector<std::string> names;
  for (const Json& series : chart["series"]) names.push_back(series["name"]);
  return names;
}

TEST(PageTest, ASmallLeakBesideALargeCacheHasAChartOfItsOwn) {
  const Capture capture =
      OneProcess({{.stack = {"Cache"}, .bytes = 300 * kMiB},
                  {.stack = {"Leak"}, .bytes = 2 * kMiB, .born = {40, 100}}});
  const Json timeline = PageData(Explanation(capture), {})["timeline"];
  ASSERT_EQ(timeline["growth"].size(), 1);
  const Json& chart = timeline["growth"][0];
  EXPECT_THAT(NamesIn(chart), ElementsAre("Leak"));
  EXPECT_NEAR(chart["onset"], 40, 3);
  EXPECT_EQ(chart["series"][0]["points"].back(),
            Json::array({100.0, 2 * kMiB, false}));
  for (const Json& series : timeline["whole"]["series"]) {
    if (series["role"] == "site") {
      EXPECT_EQ(series["grows"], series["name"] == "Leak");
    }
  }
}

TEST(PageTest, ALeakWithTooFewSamplesIsShownAsThat) {
  const Capture capture = WithRssOf({{.stack = {"Cache"}, .bytes = 300 * kMiB},
                                     {.stack = {"Leak"},
                                      .bytes = 3.5 * kMiB,
                                      .blocks = 7,
                                      .born = {50, 100},
                                      .weight = 2000}},
                                    [](double /*time*/) { return 400; });
  const Json charts = PageData(Explanation(capture), {})["timeline"]["growth"];
  ASSERT_EQ(charts.size(), 1);
  EXPECT_THAT(
      charts[0]["title"],
      testing::MatchesRegex("Leak rose by .* too few samples for a verdict."));
  EXPECT_EQ(charts[0]["series"][0]["grows"], false);
  EXPECT_NEAR(charts[0]["onset"], 57, 2);
}

TEST(PageTest, RssStepsOnceAcrossATimeWithNoReading) {
  Capture capture =
      WithRssOf({{.stack = {"Load"}, .bytes = 300 * kMiB, .born = {3, 3}}},
                [](double time) { return time <= 3 ? 40 : 340; });
  std::vector<KernelReading>& readings = capture.processes[0].readings;
  readings.erase(readings.begin() + 4, readings.end() - 1);
  const Json rss =
      PageData(Explanation(capture), {})["timeline"]["whole"]["series"][0];
  EXPECT_EQ(rss["points"],
            Json::array({Json::array({0.0, 40 * kMiB, false}),
                         Json::array({3.0, 340 * kMiB, true}),
                         Json::array({100.0, 340 * kMiB, false})}));
}

TEST(PageTest, ALimitIsDrawnUnlessItWouldFlattenTheChart) {
  Capture capture = WithRssOf({{.stack = {"Load"}}}, Rising);
  const auto chart_at = [&](uint64_t limit) {
    capture.processes[0].header.kernel.limit = limit;
    return PageData(Explanation(capture), {})["timeline"]["whole"];
  };
  EXPECT_EQ(chart_at(200 << 20)["limit"], 200 << 20);
  const Json far = chart_at(uint64_t{64} << 30);
  EXPECT_TRUE(far["limit"].is_null());
  EXPECT_THAT(far["note"], HasSubstr("64.0 GiB, which is above the chart"));
}

TEST(PageTest, ALabelsChartHasOnlyItsBlocks) {
  const Capture capture =
      WithRssOf({{.stack = {"Big"}, .bytes = 400 * kMiB, .born = kAllAlong},
                 {.stack = {"Small"},
                  .born = kAllAlong,
                  .labels = {{"thread", "small"}}}},
                Rising);
  const Json chart =
      PageData(Explanation(capture, {.labels = {{"thread", "small"}}}),
               {})["timeline"]["whole"];
  EXPECT_THAT(NamesIn(chart),
              ElementsAre("Heap, of the chosen labels", "Small"));
  EXPECT_EQ(chart["series"][0]["points"].back()[1], 64 * kMiB);
}

TEST(PageTest, NamesDifferAndCutsAreTold) {
  std::vector<MadeSite> sites = {{{"Load|a.c:1", "Parse", "One"}, 90 * kMiB},
                                 {{"Load|a.c:1", "Parse", "Two"}, 80 * kMiB},
                                 {{"Load|a.c:1", "Read"}, 70 * kMiB}};
  for (int i = 0; i < 47; ++i)
    sites.push_back({{absl::StrCat("Small", i)}, kMiB});
  const Capture capture = OneProcess(sites);
  const Json data = PageData(Explanation(capture), {});
  EXPECT_THAT(NamesIn(data["timeline"]["whole"]),
              testing::IsSupersetOf({"Load (a.c:1) <- Parse <- One",
                                     "Load (a.c:1) <- Parse <- Two",
                                     "Load (a.c:1) <- Read"}));
  EXPECT_THAT(data["timeline"]["whole"]["note"], HasSubstr("5 of 50 sites"));
  EXPECT_EQ(data["sites"]["note"],
            "Left out: 10 smaller sites, with 10.0 MiB together.");
  EXPECT_THAT(data["churn"]["note"], HasSubstr("Left out: 8 quieter lines"));
}

}  // namespace
}  // namespace heapsift::cli

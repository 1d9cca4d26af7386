#include "cli/analysis/findings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/analysis/explanation.h"
#include "cli/render/phrases.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

// "Load <- main: steady" for each, the largest first.
std::vector<std::string> Rows(const Capture& capture, const Query& query = {}) {
  const Explanation explanation(capture, query);
  std::vector<std::string> rows;
  for (const Finding& finding : explanation.findings)
    rows.push_back(Describe(finding, 300) + ": " +
                   NameVerdict(explanation, finding));
  return rows;
}

void Pause(Process& process) { process.header.settings.interval = 0; }

const MadeSite kCache = {.stack = {"Load", "main", "_start"},
                         .bytes = 90 * kMiB};
const MadeSite kLeak = {.stack = {"Leak", "main", "_start"}, .born = kAllAlong};

TEST(FindingsTest, AThinSiteLacksSamplesAndNotAHistory) {
  MadeSite ring = {.stack = {"Parse", "main"},
                   .bytes = 16 * kMiB,
                   .blocks = 2,
                   .born = {99, 100},
                   .weight = 500,
                   .freed = 1600 * kMiB};
  EXPECT_THAT(Rows(OneProcess({ring})),
              ElementsAre("Parse <- main: too few samples"));
  ring.blocks = 200;
  EXPECT_THAT(Rows(OneProcess({ring})),
              ElementsAre("Parse <- main: cannot tell"));
}

TEST(FindingsTest, GroupsByLineAndCallers) {
  const Capture capture =
      OneProcess({{{"parse\x1b|a.c:1", "main|m.c:1"}, 10 * kMiB},
                  {{"parse\x1b|a.c:1", "main|m.c:2"}, 20 * kMiB},
                  {{"parse\x1b|a.c:2", "main|m.c:2"}, 9 * kMiB},
                  {{"_ZNSt6vectorIiSaIiEE7reserveEm", "?||libx.so"}, 8 * kMiB},
                  {{}, 2 * kMiB},
                  {.stack = {}, .bytes = kMiB, .end = StackEnd::kOverflow}});
  EXPECT_THAT(Rows(capture),
              ElementsAre("parse? (a.c:1) <- main: steady",
                          "parse? (a.c:2) <- main: steady",
                          "libx.so+0x5 via std::vector::reserve: steady",
                          "[no stack]: steady", "[overflow]: steady"));
}

TEST(FindingsTest, AShortenedNameMergesNothing) {
  const std::string name(120, 'C');
  const std::string shown = name.substr(0, 48) + "..." + name.substr(0, 44);
  EXPECT_THAT(Rows(OneProcess({{{"_ZN4PoolI7SessionE4GrowEv|pool.h:9"}},
                               {{"_ZN4PoolI7TextureE4GrowEv|pool.h:9"}},
                               {{"_ZN5CacheIiE4GrowEv"}},
                               {{"_Z4Loadi"}},
                               {{"_Z4Loadl"}},
                               {{"_ZN120" + name + "3OneEv"}},
                               {{"_ZN120" + name + "3TwoEv"}}})),
              UnorderedElementsAre("Pool<Session>::Grow (pool.h:9): steady",
                                   "Pool<Texture>::Grow (pool.h:9): steady",
                                   "Cache::Grow: steady", "Load: steady",
                                   "Load: steady", shown + "::One: steady",
                                   shown + "::Two: steady"));
}

TEST(FindingsTest, EachProcessIsJudgedByItsOwnSettings) {
  EXPECT_THAT(Rows(HandMade({{{kCache}, Pause}, {{kLeak}}})),
              ElementsAre("Load <- main: paused", "Leak <- main: growing"));
  EXPECT_THAT(Rows(HandMade({{{kCache}}, {{kLeak}, Pause}})),
              ElementsAre("Load <- main: steady", "Leak <- main: paused"));
  // One worker can show growth for both, but not that both are steady.
  EXPECT_THAT(Rows(HandMade({{{kLeak, kCache}}, {{kLeak, kCache}, Pause}})),
              ElementsAre("Load <- main: paused", "Leak <- main: growing"));
}

TEST(FindingsTest, ASiteWhoseSamplesAFullLedgerLacksGetsNoVerdict) {
  const auto lose_samples = [](Process& process) {
    process.details[0].samples.resize(8);
    process.header.missing_bytes = 64;
  };
  EXPECT_THAT(Rows(HandMade({{{kCache}}, {{kLeak}, lose_samples}})),
              ElementsAre("Load <- main: steady", "Leak <- main: cannot tell"));
}

TEST(FindingsTest, UnitesCallersWhoseSumAloneShowsGrowth) {
  for (const int callers : {3, 12}) {
    std::vector<MadeSite> sites;
    for (int i = 0; i < callers; ++i) {
      const double step = 100.0 / 3 / callers;
      sites.push_back({.stack = {"Remember|r.c:6", absl::StrCat("Handler", i)},
                       .bytes = 3 * kMiB,
                       .blocks = 3,
                       .born = {-i * step, 100 - i * step},
                       .weight = 100});
    }
    EXPECT_THAT(Rows(OneProcess(sites)),
                ElementsAre("Remember (r.c:6): growing"))
        << callers;
  }
}

TEST(FindingsTest, AWrapperThatGrowsForMostOfItsCallersIsTheSite) {
  const struct {
    const char* name;
    int growing, steady;
    uint32_t callers_in_code;
    bool has_type_of_malloc, unites;
  } cases[] = {
      {"all of them", 4, 0, 4, false, true},
      {"most of them", 4, 3, 0, false, true},
      {"a few leaks", 3, 1, 0, false, false},
      {"half of those seen", 4, 4, 0, false, false},
      {"half of those in the code", 4, 0, 8, false, false},
      {"it hands its blocks on", 4, 0, 4, true, false},
  };
  for (const auto& one : cases) {
    std::vector<MadeSite> sites;
    sites.reserve(one.growing + one.steady);
    for (int i = 0; i < one.growing + one.steady; ++i) {
      sites.push_back({.stack = {"Log", absl::StrCat("Handler", i)},
                       .bytes = (64 << i) * kMiB,
                       .born = {0, i < one.growing ? 100 : 0}});
    }
    Capture capture = OneProcess(sites);
    for (std::vector<Call>& calls : capture.stacks.calls) {
      calls[0].callers_in_code = one.callers_in_code;
      calls[0].has_type_of_malloc = one.has_type_of_malloc;
    }
    EXPECT_EQ(std::ranges::count(Rows(capture), "Log: growing"), one.unites)
        << one.name;
  }
}

TEST(FindingsTest, SplitsTheOneLineOfAScriptOnlyWhereItHidesALeak) {
  const auto under_script = [](const std::string& function,
                               std::pair<double, double> born) {
    return MadeSite{.stack = {function + "|/site-packages/shop/a.py:1|py",
                              "run|/site-packages/shop/cli.py:2|py",
                              "<module>|/run.py:3|py"},
                    .born = born};
  };
  EXPECT_THAT(
      Rows(OneProcess(
          {under_script("load", {}), under_script("leak", kAllAlong)})),
      UnorderedElementsAre("load (a.py:1) <- run <- <module>: steady",
                           "leak (a.py:1) <- run <- <module>: growing"));
  EXPECT_THAT(
      Rows(OneProcess({under_script("load", {}), under_script("index", {})})),
      ElementsAre("<module> (run.py:3) via run: steady"));

  // As Django's manage.py, long after the leak has outgrown the rest.
  std::vector<MadeSite> sites = {under_script("load", {}),
                                 under_script("leak", kAllAlong)};
  sites[1].bytes *= 20;
  for (MadeSite& site : sites)
    site.stack.insert(site.stack.end() - 1, "main|/run.py:2|py");
  EXPECT_THAT(Rows(OneProcess(sites)),
              ElementsAre("leak (a.py:1) <- run <- main: growing",
                          "load (a.py:1) <- run <- main: steady"));
  // An import on first use is a small part of what a program holds.
  sites.push_back({{"<module>|/run.py:1|py"}, 200 * kMiB});
  EXPECT_THAT(Rows(OneProcess(sites)).at(0),
              "main (run.py:2) via run: growing");
}

TEST(FindingsTest, DividesByALabel) {
  MadeSite labelled = kLeak;
  labelled.labels = {{"tenant", "acme"}};
  EXPECT_THAT(Rows(OneProcess({kLeak, labelled}), {.by_label = "tenant"}),
              UnorderedElementsAre("acme: Leak <- main: growing",
                                   "[none]: Leak <- main: growing"));
}

}  // namespace
}  // namespace heapsift::cli

#include "cli/analysis/churn.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/render/churn.h"
#include "cli/render/json.h"
#include "cli/render/profile.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

// Positions in Lifetimes.
enum : uint8_t { kUnderMicrosecond = 0, kUnderSecond = 6, kLongest = 8 };

// It has made 1,000 calls, each of which was recorded.
Capture WithLifetimes(const std::map<int, float>& counts, int64_t in_use = 0,
                      uint64_t interval = 1) {
  return HandMade({{{{.stack = {"Make"}, .blocks = 0}}, [&](Process& process) {
                      process.header.settings.interval = interval;
                      Site& site = process.sites[0];
                      site.allocated = {1000, 64'000};
                      site.live = {in_use, 64 * in_use};
                      for (const auto& [position, count] : counts)
                        site.lifetimes.counts[position] = count;
                    }}});
}

Churn ChurnOf(const Capture& capture) { return Churn(Select(capture, {})); }

TEST(ChurnTest, SaysOnlyWhatTheSeenEndsShow) {
  const struct {
    Capture capture;
    const char* words;
    double median;  // 0 for none.
  } cases[] = {
      {WithLifetimes({{kUnderMicrosecond, 1000}, {Lifetimes::kTemporary, 970}}),
       "97% temporary; median life under 1 µs", 0.32e-6},
      {WithLifetimes({{kUnderSecond, 1000}}), "median life 100 ms to 1 s",
       0.32},
      {WithLifetimes({{kLongest, 1000}}), "median life over 10 s", 0},
      {WithLifetimes({{kUnderMicrosecond, 300}, {kUnderSecond, 300}}, 400),
       "median life 100 ms to 1 s; 40% still in use", 0.46},
      {WithLifetimes({{kUnderMicrosecond, 100}}, 900), "90% still in use", 0},
      {WithLifetimes({{Lifetimes::kBrief, 1000}}), "median life under 10 ms",
       0},
      {WithLifetimes({{kUnderSecond, 400}}), "60% freed at an unknown age", 0},
      // As at a peak, whose blocks have all been freed since.
      {WithLifetimes({{kUnderSecond, 1000}}, 1000), "median life 100 ms to 1 s",
       0.32},
      {WithLifetimes({}), "100% freed at an unknown age", 0},
      // Of 16 samples, and of two.
      {WithLifetimes({{kUnderMicrosecond, 550},
                      {kUnderSecond, 450},
                      {Lifetimes::kTemporary, 500}},
                     0, 4032),
       "50% temporary (±22); median life under 1 s", 0.81e-6},
      {WithLifetimes({{kUnderMicrosecond, 1000}}, 0, 32'000),
       "too few samples for lifetimes", 0.32e-6},
  };
  for (const auto& one : cases) {
    const Churn churn = ChurnOf(one.capture);
    EXPECT_EQ(DescribeLifetimes(churn), one.words);
    EXPECT_NEAR(churn.MedianSeconds().value_or(0), one.median, one.median / 20)
        << one.words;
  }
}

TEST(ChurnTest, AProfileKeepsLifetimesButNotForScrapers) {
  const Capture capture =
      WithLifetimes({{kUnderSecond, 900}, {Lifetimes::kTemporary, 7}}, 100);
  EXPECT_EQ(ChurnOf(Stored(*FormatProfile(capture, {}))).lifetimes,
            ChurnOf(capture).lifetimes);
  EXPECT_EQ(
      ChurnOf(Stored(*FormatProfile(capture, {.for_scrapers = true}))).Ended(),
      0);
  const Explanation explanation(capture);
  EXPECT_EQ(SiteJson(explanation, explanation.findings.at(0))["lifetimes"],
            Json::parse(R"([
      {"end": "freed", "from_seconds": 0.1, "to_seconds": 1.0, "blocks": 900},
      {"end": "in_use", "from_seconds": 0.0, "to_seconds": null, "blocks": 100}])"));
}

MadeSite Calling(std::vector<std::string> stack, int calls, double size = 100) {
  return {.stack = std::move(stack),
          .bytes = calls * size,
          .blocks = 1,
          .weight = 1.0 * calls};
}

std::vector<std::string> RatesOf(const BusyLines& busy) {
  std::vector<std::string> rates;
  rates.reserve(busy.lines.size());
  for (const BusyLine& line : busy.lines)
    rates.push_back(std::string(line.finding.lead.call().function) + " " +
                    FormatCalls(busy, line.counted));
  return rates;
}

TEST(ChurnTest, RanksWholeLinesByCallsOrByBytes) {
  const Capture capture = OneProcess({Calling({"Big"}, 5000, 1e6),
                                      Calling({"Small|a.c:1", "One"}, 4000),
                                      Calling({"Small|a.c:1", "Two"}, 3000)});
  const Explanation explanation(capture);
  const BusyLines by_calls(explanation, Ranking::kByCalls);
  EXPECT_THAT(RatesOf(by_calls),
              testing::ElementsAre("Small 70 calls/s", "Big 50 calls/s"));
  EXPECT_EQ(by_calls.lines[0].finding.lead.path.size(), 1);
  EXPECT_EQ(RatesOf(BusyLines(explanation, Ranking::kByBytes)).at(0),
            "Big 50 calls/s");
}

TEST(ChurnTest, OneLineInTwoFunctionsIsOneRow) {
  const Capture capture = OneProcess({Calling({"Grow<int>|a.h:1"}, 4000),
                                      Calling({"Grow<char>|a.h:1"}, 3000)});
  const Explanation explanation(capture);
  EXPECT_THAT(RatesOf(BusyLines(explanation, Ranking::kByCalls)),
              testing::ElementsAre(testing::EndsWith(" 70 calls/s")));
}

TEST(ChurnTest, SaysWhatARateIsOf) {
  Capture capture = OneProcess({Calling({"Load"}, 9000)});
  EXPECT_EQ(SayEndedWorkers(capture), "");
  capture.is_tree = true;
  EXPECT_THAT(SayEndedWorkers(capture), testing::HasSubstr("left out"));
  capture.processes[0].live = false;
  const Explanation explanation(capture);
  EXPECT_THAT(HeadBusyLines(capture, BusyLines(explanation, Ranking::kByCalls)),
              testing::HasSubstr("until it was last seen"));
}

TEST(ChurnTest, ARecentRateLeavesOutStartUpAndWhatHasRetired) {
  Capture before = OneProcess({Calling({"Load"}, 9000), Calling({"Serve"}, 100),
                               Calling({"Once"}, 5000)});
  MadeSite retired = Calling({}, 5000);
  retired.end = StackEnd::kRetired;
  Capture after =
      OneProcess({Calling({"Load"}, 9000), Calling({"Serve"}, 300), retired});
  after.processes[0].sites[2].id = 99;
  before.now_nanos -= 2'000'000'000;
  before.processes[0].header.last_site_id = 2;
  const EarlierLook earlier(before, Select(before, {}));
  const Explanation explanation(after);
  EXPECT_THAT(RatesOf(BusyLines(explanation, Ranking::kByCalls, &earlier)),
              testing::ElementsAre("Serve 100 calls/s", "Load 0 calls/s",
                                   "[retired stacks] 0 calls/s"));
}

TEST(ChurnTest, ASiteThatAChildTakesUpBringsNoneOfItsParentsCalls) {
  const auto omitted = [](int calls) {
    MadeSite site = Calling({}, calls);
    site.end = StackEnd::kRetired;
    return site;
  };
  Capture before = OneProcess({omitted(5'000'900)});
  const Capture after = OneProcess({omitted(900), Calling({"Parse"}, 5'002'000),
                                    Calling({"New"}, 9'000'000)});
  before.now_nanos -= 2'000'000'000;
  before.processes[0].header.last_site_id = 2;
  const EarlierLook earlier(before, Select(before, {}));
  const Explanation explanation(after);
  EXPECT_THAT(RatesOf(BusyLines(explanation, Ranking::kByCalls, &earlier)),
              testing::ElementsAre("New 4,500,000 calls/s",
                                   "[retired stacks] 1,000 calls/s",
                                   "Parse 0 calls/s"));
}

TEST(ChurnTest, WhatATreeTakesOffAsInheritedMakesNoCalls) {
  const auto with_inherited = [](int calls) {
    Capture capture = OneProcess({Calling({"StartUp"}, 1000 - calls)});
    capture.processes[0].inherited = {{calls, int64_t{100} * calls}};
    return capture;
  };
  Capture before = with_inherited(900);
  before.now_nanos -= 1'000'000'000;
  const EarlierLook earlier(before, Select(before, {}));
  const Capture after = with_inherited(700);
  EXPECT_EQ(BusyLines(Explanation(after), Ranking::kByCalls, &earlier)
                .total.calls.value,
            0);
}

TEST(ChurnTest, FewSamplesNameNoBusiestLine) {
  const auto caveat = [](int calls) {
    const Capture capture = OneProcess({Calling({"Load"}, calls, 4000)});
    return SayUnseenLines(BusyLines(Explanation(capture), Ranking::kByCalls));
  };
  EXPECT_THAT(caveat(6000), testing::HasSubstr("98,303 calls"));
  EXPECT_EQ(caveat(200'000), "");
}

TEST(ChurnTest, AChildsInheritedCallsMakeNoRate) {
  Capture capture = OneProcess({Calling({"Load"}, 9000)});
  capture.processes[0].header.process.parent_pid = 9;
  const Explanation explanation(capture);
  EXPECT_THAT(RatesOf(BusyLines(explanation, Ranking::kByCalls)),
              testing::ElementsAre("Load 9,000 calls"));
}

}  // namespace
}  // namespace heapsift::cli

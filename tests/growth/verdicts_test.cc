// Verdicts, peaks and limits, on real processes.

#include <csignal>
#include <optional>

#include "tests/growth/grower_test.h"

namespace heapsift::test {
namespace {

TEST_F(GrowerTest, OneCommandNamesAndDatesTheLeakOfAKilledProcess) {
  Start({grower_, "serve"}, "32K", "8 s");
  const Why live(process_->pid());
  EXPECT_THAT(live["growth"],
              ContainsRegex("^OnRetry.*At this pace, .* in [0-9]"));
  Kill();
  const Why why(process_->pid());
  EXPECT_NEAR(why.Under("OnRetry", "bytes_per_second"), 2e6, 0.4e6);
  EXPECT_NEAR(why["age_seconds"].get<double>() -
                  why.Under("OnRetry", "growing_for_seconds"),
              2, 0.7);
  for (const char* site : {"LoadConfig", "ParseRequest"})
    EXPECT_EQ(why.SitesUnder(site).at(0)["verdict"], "steady") << site;
  EXPECT_THAT(
      OutputOf(HeapsiftCommand({"why", pid_})),
      ContainsRegex("OnRetry .grower.cc:[0-9]+. had been growing by .* "
                    "since 20[0-9: -]+ UTC, [12]\\.. s after the start"));
  const auto top =
      nlohmann::json::parse(OutputOf(HeapsiftCommand({"top", "--json", pid_})));
  EXPECT_THAT(top["growth"], HasSubstr("OnRetry"));
}

TEST_F(GrowerTest, MappingsAndThreadsGetVerdicts) {
  Start({grower_, "regions"}, "512K", "7 s");
  for (const bool is_dead : {false, true}) {
    if (is_dead) Kill();
    const Why why(process_->pid());
    EXPECT_NEAR(why.Under("LostSegment", "bytes_per_second"), 100 << 16,
                15 << 16)
        << why.Summary();
    EXPECT_EQ(why.SitesUnder("QueuedSegment").at(0)["verdict"], "steady");
    EXPECT_EQ(why.SitesUnder("SpawnTask").at(0)["verdict"], "growing");
  }
}

TEST_F(GrowerTest, BuffersThatGrowAloneAreFound) {
  for (const char* count : {"1", "16"}) {
    Start({grower_, "buffers", count}, "128K", "6 s");
    for (int i = 0; i < 5; ++i) {
      const Why why(process_->pid());
      EXPECT_NEAR(why.Under("Enlarge", "bytes_per_second"), 4e6, 1.2e6)
          << count << why.Summary();
      EXPECT_LT(why.Part("unexplained"), why.Rss() / 5);
    }
  }
}

TEST_F(GrowerTest, ABufferThatDoublesHasTheRateAtWhichItFills) {
  Start({grower_, "doubling"}, "128K", "7 s");
  const Why why(process_->pid());
  EXPECT_NEAR(why.Under("Enlarge", "bytes_per_second"), 4e6, 1.2e6)
      << why.Summary();
}

TEST_F(GrowerTest, GrowthThatHasJustStoppedIsStillNamed) {
  Start({grower_, "drained"}, "32K", "8 s");
  const Why why(process_->pid());
  EXPECT_NE(why.SitesUnder("OnRetry").at(0)["verdict"], "growing");
  EXPECT_THAT(why["growth"],
              ContainsRegex("^OnRetry.* grew by [12]\\.. MiB/s for [56]\\.. s, "
                            "and stopped .* ago"));
}

TEST_F(GrowerTest, AMasterPointsToItsWorkers) {
  Start({grower_, "master"}, "512K", "1 s");
  EXPECT_THAT(Why(process_->pid()).FactIds(),
              testing::Contains("descendants_left_out"));
  EXPECT_THAT(Why(process_->pid(), {"--tree"}).FactIds(),
              Not(testing::Contains("descendants_left_out")));
}

TEST_F(GrowerTest, AMasterNamesItsKilledWorker) {
  Start({grower_, "bereaved"}, "32K", "1 s");
  EXPECT_THAT(Why(process_->pid())["notes"].dump(),
              HasSubstr("1 of its children has ended by a kill or a crash"));
}

TEST_F(GrowerTest, WhatIsNotResidentBringsNoLimitNearer) {
  const auto top = [&] {
    return Why(HeapsiftCommand({"top", "--json", pid_}));
  };
  Start({grower_, "window"}, "512K", "4 s");
  EXPECT_THAT(top().FactIds(), Not(testing::Contains("growing")));
  Start({grower_, "untouched"}, "512K", "3 s");
  const Why untouched = top();
  EXPECT_THAT(untouched.FactIds(), testing::Contains("growing"));
  EXPECT_GT(untouched.Under("Repeat", "bytes_per_second"), 100 * kMebibyte);
  // Only each block's header is touched. While that is too little for RSS to
  // show, no time is given at all.
  const nlohmann::json& left = untouched["seconds_to_limit"];
  EXPECT_TRUE(left.is_null() || left > 600) << left;
}

TEST_F(GrowerTest, APauseGivesNoVerdict) {
  Start({grower_, "serve"}, "32K", "3 s");
  OutputOf(HeapsiftCommand({"set", pid_, "--sample-bytes", "0"}));
  Await("6 s");
  EXPECT_EQ(Why(process_->pid()).SitesUnder("OnRetry").at(0)["verdict"],
            "unknown");
}

TEST_F(GrowerTest, SaysWhichIntervalWouldSettleIt) {
  Start({grower_, "serve"}, "8M", "4 s");
  // Now and then no request has a sample, but they are replaced twice a second.
  std::optional<Why> why;
  ASSERT_TRUE(WaitUntil([&] {
    return testing::Value(why.emplace(process_->pid()).FactIds(),
                          testing::Contains("unsettled"));
  })) << why->Summary();
  EXPECT_THAT(why->FactIds(), Not(testing::Contains("growing")));
  for (const nlohmann::json& site : why->SitesUnder("ParseRequest"))
    EXPECT_EQ(site["verdict"], "unknown") << why->Summary();
}

TEST_F(GrowerTest, AHeapJustUnderItsLimitDoesNotFail) {
  for (int i = 0; i < 5; ++i)
    EXPECT_EQ(Run({"--heap-limit", "100M"}, {"steady", "97", "10"}).exit_code,
              0);
  EXPECT_EQ(Run({"--heap-limit", "100M"}, {"steady", "104", "1"}).exit_code, 3);
}

TEST_F(GrowerTest, RunSummarisesThePeakWhenThatIsTheStory) {
  for (const char* scene : {"peak", "peak_and_quit"}) {
    const Outcome run = Run({}, {scene});
    EXPECT_THAT(
        run.err,
        ContainsRegex("At its peak, [0-9.]+ s after the start: 2[0-9.]+ "
                      "MiB\n[^\n]*Spike .grower.cc:[0-9]+.; [0-9,]+ blocks"));
    EXPECT_THAT(Lines(run.err),
                testing::Contains(ContainsRegex("pprof -top .*peak.pb.gz")));
  }
  EXPECT_THAT(Run({"--sample-bytes", "1"}, {"leak"}).err,
              Not(HasSubstr("At its peak")));
}

}  // namespace

}  // namespace heapsift::test

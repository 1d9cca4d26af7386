#include "cli/analysis/comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/analysis/comparison_facts.h"
#include "cli/render/comparison.h"
#include "cli/render/phrases.h"
#include "cli/render/profile.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using Sites = std::vector<MadeSite>;
using Changes = std::vector<std::pair<std::string, double>>;

uint32_t SizeClassOf(double bytes) {
  return std::bit_width(static_cast<uint32_t>(bytes) - 1);
}

// One block of so many MiB.
MadeSite Block(std::vector<std::string> stack, int mebibytes) {
  return {.stack = std::move(stack),
          .bytes = mebibytes * kMiB,
          .blocks = 1,
          .size_class = SizeClassOf(mebibytes * kMiB)};
}

// So many samples of 1 KiB blocks, at the default interval.
MadeSite Samples(std::vector<std::string> stack, int samples) {
  return {.stack = std::move(stack),
          .bytes = samples * kMiB / 2,
          .blocks = samples,
          .weight = 512,
          .size_class = 10};
}

// Runs with different numbers are different processes, and a second apart.
Capture RunOf(int number, Sites sites,
              const std::function<void(Process&)>& change = {}) {
  return HandMade({{std::move(sites), [&](Process& process) {
                      process.pid = process.header.process.pid += number;
                      process.header.process.start_nanos =
                          (1 + number) * int64_t{1'000'000'000};
                      process.live = false;
                      if (change) change(process);
                    }}});
}

struct Compared {
  Compared(Capture before, Capture after, const Query& query = {})
      : base(std::move(before)),
        next(std::move(after)),
        earlier(base, query),
        later(next, query),
        comparison(earlier, later) {}
  Compared(Sites before, Sites after, const Query& query = {})
      : Compared(RunOf(0, std::move(before)), RunOf(1, std::move(after)),
                 query) {}

  // In MiB.
  Changes ByLine() const {
    Changes changes;
    for (const ChangedLine& line : comparison.lines)
      changes.emplace_back(line.label + WithLine(line.lead.call()),
                           line.difference.bytes() / kMiB);
    return changes;
  }
  std::vector<FactId> FactIds() const {
    std::vector<FactId> ids;
    for (const auto& [id, text] : ComparisonAnswer(comparison).facts) {
      EXPECT_THAT(text, testing::Not(testing::ContainsRegex("[{}<]|[A-Z]{4}")));
      ids.push_back(id);
    }
    return ids;
  }

  const Capture base;
  const Capture next;
  const Explanation earlier;
  const Explanation later;
  const Comparison comparison;
};

TEST(ComparisonTest, BlamesTheLineThatChangedAndNotTheLargest) {
  const Compared two(
      {Block({"Load|a.c:5", "main"}, 100)},
      {Block({"Load|a.c:5", "main"}, 100), Block({"Load|a.c:7", "main"}, 30)});
  EXPECT_EQ(FormatComparison(two.comparison, {}).substr(0, 110),
            "The heap grew by 30.0 MiB, from 100.0 MiB to 130.0 MiB; the "
            "largest rise is "
            "30.0 MiB, at Load (a.c:7).\nOnly bl");
  EXPECT_THAT(two.FactIds(), ElementsAre(FactId::kOnlyHeapCompared));
}

TEST(ComparisonTest, OppositeChangesInOneFunctionDoNotCancel) {
  const Compared two(
      {Samples({"f|a.py:4|py"}, 200), Samples({"f|a.py:5|py"}, 20)},
      {Samples({"f|a.py:4|py"}, 20), Samples({"f|a.py:5|py"}, 202)});
  EXPECT_THAT(two.ByLine(),
              ElementsAre(Pair("f (a.py:5)", 91), Pair("f (a.py:4)", -90)));
  EXPECT_THAT(ComparisonAnswer(two.comparison).headline,
              testing::ContainsRegex(
                  "within its noise .*, but f .a.py:5. grew by 91.0 MiB"));
}

TEST(ComparisonTest, FollowsLinesThroughEdits) {
  const auto at = [](int line) {
    return std::vector<std::string>{absl::StrCat("Load|a.c:", line)};
  };
  const struct {
    const char* edit;
    Sites before;
    Sites after;
    Changes changes;
  } cases[] = {
      {"a line is put above",
       {Block(at(5), 100)},
       {Block(at(5), 30), Block(at(6), 100)},
       {{"Load (a.c:5)", 30}}},
      {"the same, with blocks of one size",
       {Samples(at(5), 400)},
       {Samples(at(5), 100), Samples(at(6), 400)},
       {{"Load (a.c:5)", 50}}},
      {"a line moves and asks for more",
       {Block(at(5), 100)},
       {Block(at(9), 300)},
       {{"Load (a.c:9)", 200}}},
      {"two lines swap",
       {Block(at(5), 100), Block(at(6), 30)},
       {Block(at(5), 30), Block(at(6), 100)},
       {}},
      {"a line is removed",
       {Block(at(5), 30), Block(at(6), 100)},
       {Block(at(5), 100)},
       {{"Load (a.c:5)", -30}}},
      {"three like lines shift, and one grows",
       {Samples(at(4), 200), Samples(at(5), 200), Samples(at(6), 200)},
       {Samples(at(5), 200), Samples(at(6), 400), Samples(at(7), 200)},
       {{"Load (a.c:6)", 100}}},
      {"stray samples lie on both sides of a line",
       {Samples(at(10), 400), Samples(at(12), 1)},
       {Samples(at(8), 1), Samples(at(10), 400)},
       {}},
      {"no edit, but another load",
       {Block({"Load|a.c:5", "main|a.c:20"}, 100)},
       {Block({"Load|a.c:9", "main|a.c:20"}, 30)},
       {{"Load (a.c:5)", -100}, {"Load (a.c:9)", 30}}},
  };
  for (const auto& one : cases)
    EXPECT_EQ(Compared(one.before, one.after).ByLine(), one.changes)
        << one.edit;
}

TEST(ComparisonTest, FollowsFunctionsAndFiles) {
  const struct {
    const char* fate;
    std::vector<std::string> before;
    std::vector<std::string> after;
  } cases[] = {
      {"cloned in C", {"load", "main"}, {"load.isra.0", "main"}},
      {"cloned in C++", {"_Z4Loadi", "main"}, {"_Z4Loadi.constprop.0", "main"}},
      {"given a parameter", {"_Z4Loadi|a.cc:5"}, {"_Z4Loadii|a.cc:6"}},
      {"inlined, and so named without its scope",
       {"_ZN2nsL4LoadEv|a.cc:5"},
       {"Load|a.cc:5"}},
      {"inlined without a trace", {"load", "main"}, {"main"}},
      {"renamed", {"Load|a.c:5", "main|a.c:9"}, {"Read|a.c:5", "main|a.c:9"}},
      {"moved to another file",
       {"Load|a.c:5", "main|a.c:9"},
       {"Load|b.c:2", "main|a.c:6"}},
      {"deployed elsewhere",
       {"f|/v1/shop/a.py:5|py"},
       {"f|/v2/shop/a.py:6|py"}},
      {"copied to another name", {"f|/old.py:5|py"}, {"f|/new.py:5|py"}},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(
        Compared({Block(one.before, 100)}, {Block(one.after, 100)}).ByLine(),
        IsEmpty())
        << one.fate;
    EXPECT_THAT(
        Compared({Block(one.before, 100)}, {Block(one.after, 120)}).ByLine(),
        ElementsAre(Pair(testing::_, 20)))
        << one.fate;
  }
}

TEST(ComparisonTest, ARenamedFunctionTakesAllItsBlocksAlong) {
  EXPECT_THAT(Compared({Samples({"Users|a.c:3", "main|a.c:9"}, 80),
                        Block({"Users|a.c:3", "main|a.c:9"}, 16)},
                       {Samples({"Load|a.c:5", "main|a.c:11"}, 80),
                        Block({"Load|a.c:5", "main|a.c:11"}, 64)})
                  .ByLine(),
              ElementsAre(Pair("Load (a.c:5)", 48)));
}

TEST(ComparisonTest, NothingIsRenamedWithinOneBuild) {
  const auto holding = [](int run, const char* function, uint64_t build) {
    Capture capture = RunOf(run, {Block({function, "main"}, 60)});
    capture.stacks.records.modules[0].file_identity = build;
    return capture;
  };
  EXPECT_THAT(
      Compared(holding(0, "Cache", 1), holding(1, "Leak", 1)).ByLine(),
      testing::UnorderedElementsAre(Pair("Cache", -60), Pair("Leak", 60)));
  EXPECT_THAT(Compared(holding(0, "Cache", 1), holding(1, "Leak", 2)).FactIds(),
              Contains(FactId::kTakenForRenamed));
}

TEST(ComparisonTest, AServiceSharesSamplesUntilAWorkerLeaves) {
  const MadeProcess master = {{Samples({"Table"}, 200)}};
  const MadeProcess worker = {{Samples({"Leak"}, 20)}};
  const auto error_of = [](const Capture& before, Capture after) {
    after.now_nanos += 1;
    const Capture stored = Stored(*FormatProfile(before, {}));
    const Explanation earlier(stored);
    const Explanation later(after);
    const Comparison comparison(earlier, later);
    EXPECT_EQ(MayUnderstate(comparison, kBase), before.processes.size() == 1);
    return comparison.total.error() / kMiB;
  };
  EXPECT_LT(error_of(HandMade({master, {}}), HandMade({master, worker, {}})),
            7);
  EXPECT_GT(error_of(HandMade({master, {}, {}}), HandMade({master, worker})),
            30);
  EXPECT_THAT(Compared(Stored(*FormatProfile(HandMade({master}), {})),
                       HandMade({master, worker}))
                  .FactIds(),
              Contains(FactId::kOnlyOneProcess));
}

TEST(ComparisonTest, NamesakesInTwoFilesStayApart) {
  EXPECT_THAT(
      Compared({Block({"f|/a/x.py:5|py"}, 100), Block({"f|/b/x.py:5|py"}, 20)},
               {Block({"f|/a/x.py:5|py"}, 20), Block({"f|/b/x.py:5|py"}, 110)})
          .ByLine(),
      ElementsAre(Pair("f (x.py:5)", 90), Pair("f (x.py:5)", -80)));
}

TEST(ComparisonTest, ComparesOnlyWhatBothKnowAndSaysSo) {
  const Compared without_lines({Block({"Load", "main"}, 100)},
                               {Block({"Load|a.c:5", "main|a.c:9"}, 100),
                                Block({"Load|a.c:7", "main|a.c:9"}, 30)});
  EXPECT_THAT(without_lines.ByLine(), ElementsAre(Pair("Load", 30)));
  EXPECT_THAT(without_lines.FactIds(), Contains(FactId::kLinesUnmatched));
  // Their frames have different offsets.
  const Compared stripped(
      {Block({"main"}, 9), Block({"?|1|libz.so.1", "main"}, 100)},
      {Block({"main"}, 9),
       Block({"?|2|libz.so.2", "?|3|libz.so.2", "main"}, 130)});
  EXPECT_THAT(stripped.ByLine(), ElementsAre(Pair("libz.so.2", 30)));
  EXPECT_THAT(stripped.FactIds(), Contains(FactId::kNamesUnmatched));
}

TEST(ComparisonTest, WhichFramesWereSampledMakesNoModuleStripped) {
  const auto in_library = [](const char* function, int mebibytes) {
    return Block({absl::StrCat(function, "|libz.so.1")}, mebibytes);
  };
  const Compared compared(
      {in_library("?|1", 9), in_library("Open|z.c:1", 9)},
      {in_library("?|1", 9), in_library("Open|z.c:1", 9),
       in_library("Read|z.c:2", 30), in_library("Seek|z.c:3", 20)});
  EXPECT_EQ(compared.ByLine().size(), 2);
}

TEST(ComparisonTest, AWrapperOfOneCaptureIsOneInBoth) {
  const auto callers = [](int count, int samples) {
    Sites sites = {Block({"Keep|a.c:1", "Big|a.c:2"}, 100)};
    for (int i = 0; i < count; ++i)
      sites.push_back(
          Samples({"Keep|a.c:1", absl::StrCat("Handler", i, "|a.c:", 10 + i)},
                  samples));
    return sites;
  };
  EXPECT_THAT(Compared(callers(1, 1), callers(5, 1)).ByLine(), IsEmpty());
  // No caller has enough samples, but the wrapper does.
  EXPECT_THAT(
      Compared(RunOf(0, callers(12, 4)), RunOf(0, callers(12, 6))).ByLine(),
      ElementsAre(Pair("Keep (a.c:1)", 12)));
}

TEST(ComparisonTest, DividesByALabel) {
  const auto tenant = [](const char* name, int mebibytes) {
    MadeSite site = Block({"Serve|a.c:5"}, mebibytes);
    site.labels = {{"thread", name}};
    return site;
  };
  EXPECT_THAT(
      Compared({tenant("a", 100), tenant("b", 10)},
               {tenant("a", 100), tenant("b", 40)}, {.by_label = "thread"})
          .ByLine(),
      ElementsAre(Pair("bServe (a.c:5)", 30)));
}

TEST(ComparisonTest, AStoredProfileSharesSamplesWithItsProcess) {
  const Capture stored =
      Stored(*FormatProfile(RunOf(0, {Samples({"Cache"}, 2000)}), {}));
  const Sites later = {Samples({"Cache"}, 2000), Samples({"Leak"}, 16)};
  const auto error_against = [&](int run) {
    const Capture next = RunOf(run, later);
    return Comparison(Explanation(stored), Explanation(next)).total.error() /
           kMiB;
  };
  EXPECT_NEAR(error_against(0), 3 * std::sqrt(16) / 2, 0.1);
  EXPECT_NEAR(error_against(1), 3 * std::sqrt(4016) / 2, 1);
}

TEST(ComparisonTest, SaysWhatQualifiesIt) {
  const Sites sites = {Block({"Load"}, 100)};
  const auto with_rss = [&](int run, double mebibytes) {
    return RunOf(run, sites, [&](Process& process) {
      SetRss([&](double) { return mebibytes; }, process);
    });
  };
  EXPECT_THAT(Compared(with_rss(0, 110), with_rss(1, 112)).FactIds(),
              ElementsAre(FactId::kRssChanged));
  EXPECT_THAT(Compared(with_rss(0, 110), with_rss(1, 300)).FactIds(),
              ElementsAre(FactId::kRssDisagrees));
  EXPECT_THAT(Compared(RunOf(1, sites), RunOf(0, sites)).FactIds(),
              Contains(FactId::kBaseIsLater));
  const Compared fallen(RunOf(0, sites), RunOf(1, sites, [](Process& process) {
                          process.header.totals.peak_bytes = 1 << 30;
                        }));
  EXPECT_THAT(fallen.FactIds(), Contains(FactId::kPeakNotCompared));
  EXPECT_FALSE(MayUnderstate(fallen.comparison, kNew));
  EXPECT_THAT(Compared(sites, sites, {.figure = Figure::kAtPeak}).FactIds(),
              Contains(FactId::kLeftAtEnd));
  const Compared paused(RunOf(0, sites), RunOf(1, sites, [](Process& process) {
                          process.header.settings.interval = 0;
                        }));
  EXPECT_THAT(ComparisonAnswer(paused.comparison).notes,
              ElementsAre(HasSubstr("New: Sampling is or was paused")));
  EXPECT_TRUE(MayUnderstate(paused.comparison, kNew));
  EXPECT_FALSE(MayUnderstate(paused.comparison, kBase));
}

TEST(ComparisonTest, AfterAnAttachOnlyRssTellsGrowthFromTurnover) {
  const auto attached = [](int heap, double rss) {
    return RunOf(0, {Block({"Cache"}, heap)}, [&](Process& process) {
      process.header.attachment.is_attached = 1;
      SetRss([&](double) { return rss; }, process);
    });
  };
  const Compared replaced(attached(10, 500), attached(50, 501));
  EXPECT_THAT(ComparisonAnswer(replaced.comparison).headline,
              HasSubstr("after the attach grew"));
  EXPECT_THAT(replaced.FactIds(), Contains(FactId::kMayBeTurnover));
  EXPECT_TRUE(MayUnderstate(replaced.comparison, kBase));
  const Compared grown(attached(10, 500), attached(50, 541));
  EXPECT_THAT(grown.FactIds(), testing::Not(Contains(FactId::kMayBeTurnover)));
  EXPECT_FALSE(MayUnderstate(grown.comparison, kBase));
}

TEST(ComparisonTest, ThinnedSamplesAreNotShared) {
  const auto thinned = [](Process& process) {
    process.header.losses.thinnings = 1;
  };
  const Sites before = {Samples({"Cache"}, 400)};
  const Sites after = {Samples({"Cache"}, 370)};
  EXPECT_THAT(Compared(RunOf(0, before), RunOf(0, after)).ByLine(),
              ElementsAre(Pair("Cache", -15)));
  EXPECT_THAT(Compared(RunOf(0, before), RunOf(0, after, thinned)).ByLine(),
              IsEmpty());
}

TEST(ComparisonTest, ASideWithNoSampleIsNotExact) {
  const auto exactly = [](Process& process) {
    process.header.settings.interval = 1;
  };
  const Sites small = {{.stack = {"Small"}, .bytes = 400 << 10, .blocks = 400}};
  EXPECT_FALSE(Compared(RunOf(0, {}), RunOf(1, small, exactly))
                   .comparison.total.exceeds_noise());
  EXPECT_TRUE(Compared(RunOf(0, {}, exactly), RunOf(1, small, exactly))
                  .comparison.total.exceeds_noise());
  const Compared sampled({Block({"Load"}, 64)}, {Block({"Load"}, 64)});
  EXPECT_THAT(ComparisonAnswer(sampled.comparison).headline,
              HasSubstr("up to 3.3 MiB can escape"));
  EXPECT_THAT(FormatGrowthLimit(sampled.comparison, {64 << 10}),
              HasSubstr("not shown"));
  EXPECT_EQ(FormatGrowthLimit(sampled.comparison, {4 << 20}), "");
}

// One such block is missed once in 3,000 runs, so one of sixty in 50.
TEST(ComparisonTest, OneOfManyLargeBlocksMayHaveBeenMissed) {
  Sites sites;
  for (int i = 0; i < 60; ++i)
    sites.push_back(Block({absl::StrCat("F", i)}, 4));
  const Compared many(Sites(sites.begin() + 1, sites.end()), sites);
  EXPECT_THAT(many.ByLine(), IsEmpty());
  EXPECT_FALSE(many.comparison.total.exceeds_noise());
  EXPECT_THAT(Compared(Sites(), {sites[0]}).ByLine(),
              ElementsAre(Pair("F0", 4)));
}

// Programs of up to 60 lines, with blocks of 16 B to 8 MiB.
TEST(ComparisonTest, SamplingAloneSeldomMakesAChangeAndHidesNoLargeOne) {
  constexpr int kPairs = 400;
  constexpr double kInterval = 512 << 10;
  std::mt19937_64 random(24);
  const auto between = [&](double least, double most) {
    return least *
           std::pow(most / least, std::uniform_real_distribution()(random));
  };
  int false_alarms = 0;
  int found = 0;
  for (int pair = 0; pair < kPairs; ++pair) {
    std::vector<std::pair<double, int64_t>> lines(1 + pair % 60);
    for (auto& [size, blocks] : lines) {
      size = std::floor(between(16, 8 * kMiB));
      blocks = std::llround(std::ceil(between(0.05 * kMiB, 30 * kMiB) / size));
    }
    const auto sample = [&] {
      Sites sites;
      for (size_t i = 0; i < lines.size(); ++i) {
        const auto [size, blocks] = lines[i];
        const double chance = -std::expm1(-size / kInterval);
        const auto samples = static_cast<int>(
            std::binomial_distribution(blocks, chance)(random));
        if (samples == 0) continue;
        sites.push_back({.stack = {absl::StrCat("F", i / 4, "|a.c:", 1 + i)},
                         .bytes = samples * size / chance,
                         .blocks = samples,
                         .weight = 1 / chance,
                         .size_class = SizeClassOf(size)});
      }
      return sites;
    };
    const Sites base = sample();
    const Compared steady(base, sample());
    false_alarms +=
        steady.comparison.total.exceeds_noise() || !steady.ByLine().empty() ? 1
                                                                            : 0;
    if (pair % 4 != 0) continue;
    const size_t grown = random() % lines.size();
    lines[grown].second += std::llround(80 * kMiB / lines[grown].first);
    const Changes changes = Compared(base, sample()).ByLine();
    found += changes.size() == 1 && changes[0].first.ends_with(
                                        absl::StrCat(":", 1 + grown, ")"))
                 ? 1
                 : 0;
  }
  EXPECT_LE(false_alarms, kPairs / 100);
  EXPECT_GE(found, kPairs / 4 * 95 / 100);
  RecordProperty("false_alarms", false_alarms);
  RecordProperty("found", found);
}

}  // namespace
}  // namespace heapsift::cli

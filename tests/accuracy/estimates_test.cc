// Compares profiles with what known_totals says that it did.

#include <cmath>
#include <map>
#include <sstream>
#include <string>

#include "gtest/gtest.h"
#include "tests/harness/emulator.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

constexpr double kDefaultInterval = 512 * 1024;

// One of a site's four values: the truth, and its estimate's variance.
struct Quantity {
  int64_t total = 0;
  double variance = 0;

  // Adds `count` blocks, each worth `worth` and sampled with `probability`.
  void Add(int64_t count, int64_t worth, double probability) {
    total += count * worth;
    if (probability == 0) return;
    variance += static_cast<double>(count) * std::pow(worth, 2) *
                (1 - probability) / probability;
  }
};

struct SiteTruth {
  Quantity alloc_objects;
  Quantity alloc_space;
  Quantity inuse_objects;
  Quantity inuse_space;
};

struct Experiment {
  std::map<std::string, SiteTruth> sites;
  Profile profile;
};

Experiment RunPattern(const std::string& pattern, int divisor,
                      const Environment& environment) {
  const ProfiledRun run({.argv = {Runfile("tests/accuracy/known_totals"),
                                  pattern, std::to_string(divisor)},
                         .environment = environment});
  Experiment experiment = {.sites = {}, .profile = run.ExitProfile()};
  std::istringstream lines(run.outcome().out);
  std::string site;
  int64_t size = 0;
  int64_t allocated = 0;
  int64_t live = 0;
  while (lines >> site >> size >> allocated >> live) {
    const double probability =
        -std::expm1(-static_cast<double>(size) / kDefaultInterval);
    SiteTruth& truth = experiment.sites[site];
    truth.alloc_objects.Add(allocated, 1, probability);
    truth.alloc_space.Add(allocated, size, probability);
    truth.inuse_objects.Add(live, 1, probability);
    truth.inuse_space.Add(live, size, probability);
  }
  EXPECT_FALSE(experiment.sites.empty());
  EXPECT_EQ(run.outcome().err, "");
  return experiment;
}

void ExpectExact(const std::string& pattern,
                 const Environment& environment = {}) {
  constexpr int kDivisor = 20;
  const auto [sites, profile] =
      RunPattern(pattern, kDivisor, RecordEverything(environment));
  for (const auto& [site, truth] : sites) {
    const Values expected = {truth.alloc_objects.total, truth.alloc_space.total,
                             truth.inuse_objects.total,
                             truth.inuse_space.total};
    EXPECT_EQ(profile.AtLeaf(site), expected) << site;
    // More here means a block counted again further down, as by new in malloc.
    EXPECT_EQ(profile.Under(site), expected) << site;
  }
}

// Describes each estimate that is over four standard errors from the truth.
std::string Outliers(const Experiment& experiment) {
  std::ostringstream outliers;
  for (const auto& entry : experiment.sites) {
    const auto check = [&](const char* name, int64_t estimate,
                           const Quantity& truth) {
      const double error = std::sqrt(truth.variance);
      if (std::abs(static_cast<double>(estimate - truth.total)) <= 4 * error) {
        return;
      }
      outliers << entry.first << " " << name << ": estimated " << estimate
               << ", truly " << truth.total << ", standard error " << error
               << "\n";
    };
    const SiteTruth& truth = entry.second;
    const Values values = experiment.profile.AtLeaf(entry.first);
    check("alloc_objects", values.alloc_objects, truth.alloc_objects);
    check("alloc_space", values.alloc_space, truth.alloc_space);
    check("inuse_objects", values.inuse_objects, truth.inuse_objects);
    check("inuse_space", values.inuse_space, truth.inuse_space);
  }
  return outliers.str();
}

class PatternTest : public testing::TestWithParam<std::string> {};

TEST_P(PatternTest, IsExactWhenEverythingIsRecorded) {
  ExpectExact(GetParam());
}

// Sampling is seeded at random, so of the many values checked, one strays this
// far in about one run in two hundred. A bias does so in every run.
TEST_P(PatternTest, IsWithinFourStandardErrorsAtTheDefaultInterval) {
  constexpr int kAttempts = 3;
  std::string report;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::string outliers = Outliers(RunPattern(GetParam(), 1, {}));
    if (outliers.empty()) return;
    report += outliers + "\n";
  }
  FAIL() << report;
}

INSTANTIATE_TEST_SUITE_P(Accuracy, PatternTest,
                         testing::Values("every_entry_point", "tiny_and_huge",
                                         "near_the_interval", "periodic",
                                         "realloc_chains", "failed_reallocs",
                                         "short_lived_threads",
                                         "frees_on_another_thread",
                                         "racing_threads"),
                         [](const auto& info) { return info.param; });

TEST(AccuracyTest, BlocksThatCreepByReallocAreFollowedWithoutBias) {
  const auto [sites, profile] = RunPattern("creeping_blocks", 1, {});
  const SiteTruth& kept = sites.at("Resize");
  // Each block belongs to one of its last callers.
  const Values live = profile.AtLeaf("Resize");
  const Values nudged = profile.AtLeaf("Nudge");
  EXPECT_EQ(live.inuse_objects + nudged.inuse_objects,
            kept.inuse_objects.total);
  // Six standard errors of the rounding. Sizes that lagged would be 1.3% low.
  EXPECT_NEAR(live.inuse_space + nudged.inuse_space, kept.inuse_space.total,
              0.0027 * kept.inuse_space.total);
  for (const auto& [site, truth] : sites) {
    const Values values = profile.AtLeaf(site);
    EXPECT_NEAR(values.alloc_objects, truth.alloc_objects.total,
                0.15 * truth.alloc_objects.total)
        << site;
    EXPECT_NEAR(values.alloc_space, truth.alloc_space.total,
                0.15 * truth.alloc_space.total)
        << site;
  }
  ExpectExact("creeping_blocks");
}

TEST(AccuracyTest, RecordsEvenEmptyBlocksWhenAskedForEverything) {
  ExpectExact("zero_and_one_byte");
}

TEST(AccuracyTest, TheLeafIsTheCallerOfEveryEntryPointWithOtherMethodsToo) {
  // Debian 12's libunwind cannot pass signed return addresses.
  for (const char* method :
       {"fp", SubjectsAreAarch64() ? "libgcc" : "libunwind"}) {
    SCOPED_TRACE(method);
    ExpectExact("every_entry_point", {{"HEAPSIFT_STACKTRACE_METHOD", method}});
  }
}

}  // namespace
}  // namespace heapsift::test

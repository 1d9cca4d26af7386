#include "cli/sources/older_blocks.h"

#include <gtest/gtest.h>

#include <cstdint>

namespace heapsift::cli {
namespace {

TEST(DropUnseenFreesTest, TakesOutOnlyWhatIsMuchOfASiteAndIsStillTheSame) {
  constexpr uint64_t kSize = 1000;
  constexpr uint64_t kSamplesInSite = 10;
  Snapshot snapshot;
  Survey survey;
  for (uint32_t site = 0; site < 3; ++site) {
    snapshot.sites.push_back(
        {.id = site + 1, .live = {kSamplesInSite, kSamplesInSite * kSize}});
    snapshot.history.push_back({.site_id = site + 1});
    for (uint64_t i = 0; i < kSamplesInSite; ++i) {
      const uint64_t address = (site * kSamplesInSite + i + 1) * kSize;
      snapshot.samples.push_back(
          {.site = site,
           .address = address,
           .size = kSize,
           .birth_monotonic_nanos = 2,
           .weight = {Weight::kOne, Weight::kOne * kSize}});
      // Half of the first, one of the second, and the third's earlier blocks.
      if (i < (site == 1 ? 1 : 5))
        survey.freed.emplace(address, site == 2 ? 1 : 2);
    }
  }
  EXPECT_EQ(DropUnseenFrees(survey, snapshot), 5 * kSize);
  EXPECT_EQ(snapshot.sites[0].live.bytes, 5 * kSize);
  EXPECT_EQ(snapshot.sites[1].live.bytes, 10 * kSize);
  EXPECT_EQ(snapshot.sites[2].live.bytes, 10 * kSize);
  EXPECT_EQ(snapshot.history.size(), 2);
}

}  // namespace
}  // namespace heapsift::cli

#include "tests/harness/allocators.h"

#include <sstream>

#include "gtest/gtest.h"

namespace heapsift::test {

std::string ReplacementPath() {
  return Runfile("malloc_hooks/libheapsift_tcmalloc.so");
}

Environment Preload(const std::string& first, const std::string& second) {
  return {{"LD_PRELOAD", second.empty() ? first : first + ":" + second}};
}

std::vector<SiteTotals> PrintedTotals(const ProfiledRun& run) {
  EXPECT_NE(run.outcome().out, "");
  std::vector<SiteTotals> totals;
  for (const std::string& line : Lines(run.outcome().out)) {
    std::istringstream words(line);
    auto& [site, truth] = totals.emplace_back();
    EXPECT_TRUE(words >> site >> truth.alloc_objects >> truth.alloc_space >>
                truth.inuse_objects >> truth.inuse_space)
        << line;
  }
  return totals;
}

void ExpectPrintedTotals(const ProfiledRun& run) {
  const Profile profile = run.ExitProfile();
  for (const auto& [site, truth] : PrintedTotals(run)) {
    EXPECT_EQ(profile.AtLeaf(site), truth) << site;
    // More here means a block counted again, inside the allocator.
    EXPECT_EQ(profile.Under(site), truth) << site;
  }
}

}  // namespace heapsift::test

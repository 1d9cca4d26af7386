// Runs a fuzz target as a test, on the same mutations every time.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

void Mutate(std::string& input, std::mt19937_64& random) {
  if (input.empty()) return;
  const size_t at = random() % input.size();
  const size_t width = size_t{1} << random() % 4;
  const auto overwrite = [&](const std::string& bytes) {
    input.replace(at - at % width, width, bytes, 0, width);
  };
  switch (random() % 8) {
    case 0:
      return input.resize(at);
    case 1:
      return overwrite(BytesOf(random() % 3 - 1));
    case 2:
    case 3: {
      const size_t from = random() % input.size();
      return overwrite(input.substr(from - from % width, width));
    }
    case 4:
    case 5:
      input[at] += static_cast<char>(random() % 33 - 16);
      return;
    default:
      input[at] = static_cast<char>(random());
  }
}

TEST(Properties, HoldForSeeds) {
  const std::vector<std::string> seeds = Seeds();
  ASSERT_FALSE(seeds.empty());
  for (size_t i = 0; i < seeds.size(); ++i) {
    EXPECT_TRUE(CheckInput(seeds[i])) << "seed " << i << " is not sound";
  }
}

TEST(Properties, HoldForMutations) {
  constexpr int kInputs = 10'000;
  const std::vector<std::string> seeds = Seeds();
  std::mt19937_64 random(1);
  int sound = 0;
  for (int i = 0; i < kInputs; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (int edits = 1 + random() % 4; edits > 0; --edits) {
      Mutate(input, random);
    }
    sound += CheckInput(input) ? 1 : 0;
  }
  // Both the deep paths and the failing ones were run.
  EXPECT_GT(sound, kInputs / 20);
  EXPECT_LT(sound, kInputs - kInputs / 20);
}

}  // namespace
}  // namespace heapsift::fuzz

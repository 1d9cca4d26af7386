// Counts the right and the wrong verdicts on the shapes.

#ifndef HEAPSIFT_TESTS_GROWTH_SCORE_H_
#define HEAPSIFT_TESTS_GROWTH_SCORE_H_

#include <cmath>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "tests/growth/shapes.h"

namespace heapsift::test {

class Score {
 public:
  // `rate` is per life, and 0 unless the site was called growing.
  void Add(size_t shape, const Player& player, uint64_t samples, double rate) {
    const bool is_buffer = Shapes()[shape].policy >= Shape::kOneBuffer;
    if (player.is_leak() && samples < 40 && !is_buffer) return;
    Tally& tally = player.is_leak() ? leaks_ : others_;
    ++tally.all;
    if (player.is_leak() ? std::abs(rate / player.rate() - 1) <= 0.3
                         : rate == 0)
      return;
    ++tally.wrong;
    ++mistakes_[Shapes()[shape].name +
                std::string(player.is_leak() && rate > 0 ? " (its rate)" : "")];
  }

  void ExpectGood() const {
    std::cout << leaks_.all - leaks_.wrong << " of " << leaks_.all
              << " leaks found; " << others_.wrong << " of " << others_.all
              << " other sites called growing\n";
    for (const auto& [name, count] : mistakes_)
      std::cout << "  wrong on " << name << ": " << count << "\n";
    EXPECT_LE(20 * leaks_.wrong, leaks_.all);
    EXPECT_LT(100 * others_.wrong, others_.all);
    EXPECT_GT(leaks_.all, 0);
  }

 private:
  struct Tally {
    int all = 0;
    int wrong = 0;
  };

  Tally leaks_;
  Tally others_;
  std::map<std::string, int> mistakes_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SCORE_H_

// Counts the right and the wrong verdicts on scenes.

#ifndef HEAPSIFT_TESTS_GROWTH_SCORE_H_
#define HEAPSIFT_TESTS_GROWTH_SCORE_H_

#include <cmath>
#include <cstddef>
#include <iostream>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "tests/growth/scene.h"

namespace heapsift::test {

// What an answer says of the sites of one scene.
struct Said {
  double rate = 0;  // The sum over those that it calls growing.
  double steady_bytes = 0;
  double bytes = 0;
};

class Score {
 public:
  void Add(const Scene& scene, size_t interval, const Said& said) {
    const bool is_steady = said.rate == 0 && said.steady_bytes > said.bytes / 2;
    const auto count = [&](Tally& tally, bool is_true, const char* mistake) {
      ++tally.all;
      tally.some += is_true ? 1 : 0;
      if (is_true && mistake != nullptr) ++mistakes_[mistake + scene.name()];
    };
    if (scene.present_rate() == 0) {
      count(false_alarms_, said.rate != 0, "called growing: ");
      return count(settled_, is_steady, nullptr);
    }
    count(false_calms_, is_steady, "called steady: ");
    const double samples = scene.leaked_bytes() / static_cast<double>(interval);
    if (samples < 40) return;
    const bool is_wrong = std::abs(said.rate / scene.present_rate() - 1) > 0.3;
    count(misses_, is_wrong, said.rate == 0 ? "missed: " : "wrong rate: ");
    count(unseen_, said.rate == 0, nullptr);
    if (samples < 100) count(thin_misses_, is_wrong, nullptr);
  }

  void ExpectGood() const {
    for (const auto& [name, count] : mistakes_)
      std::cout << "  " << name << ": " << count << "\n";
    std::cout << "leaks missed or with a wrong rate: " << misses_
              << "\n  not called growing: " << unseen_
              << "\n  of those with under 100 samples: " << thin_misses_
              << "\nleaks called steady: " << false_calms_
              << "\nothers called growing: " << false_alarms_
              << "\nothers called steady: " << settled_ << "\n";
    EXPECT_LE(misses_.share(), 0.05);
    EXPECT_LT(false_calms_.share(), 0.005);
    EXPECT_LT(false_alarms_.share(), 0.01);
  }

 private:
  struct Tally {
    double share() const { return static_cast<double>(some) / all; }
    friend std::ostream& operator<<(std::ostream& out, const Tally& tally) {
      return out << tally.some << " of " << tally.all << " ("
                 << std::round(1000 * tally.share()) / 10 << "%)";
    }

    int some = 0;
    int all = 0;
  };

  Tally misses_, unseen_, thin_misses_, false_calms_, false_alarms_, settled_;
  std::map<std::string, int> mistakes_;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SCORE_H_

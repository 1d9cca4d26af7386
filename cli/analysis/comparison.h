// How the heap has changed between two captures, line by line. `diff` and the
// page both show this.
//
// A change counts only if sampling is unlikely to have made it. Its error is
// three standard deviations, which chance exceeds once in 370 times. Among many
// lines, one would always do so. So all the lines share that one chance, among
// those that have enough samples to take it (Tarone's correction).

#ifndef HEAPSIFT_CLI_ANALYSIS_COMPARISON_H_
#define HEAPSIFT_CLI_ANALYSIS_COMPARISON_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/analysis/common_calls.h"
#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// In bytes.
struct Difference {
  static constexpr double kDeviations = 3;

  double bytes() const { return after - before; }
  double error() const {
    return kDeviations * std::sqrt(variance) + ChancyBlock();
  }
  // The largest block that may well have been missed.
  double ChancyBlock() const;
  bool exceeds_noise() const { return std::abs(bytes()) > error(); }
  Difference& operator+=(const Difference& more);

  double before = 0;
  double after = 0;
  double variance = 0;
  // A block that is nearly always a sample has hardly any variance, but is all
  // missing when it is none. These are the largest that is often missed, the
  // largest that seldom is, and the chance that any of the latter kind was.
  double often_missed = 0;
  double seldom_missed = 0;
  double chance_of_seldom = 0;
};

struct ChangedStack {
  Calls calls;
  Difference difference;
};

struct ChangedLine {
  const Calls& calls() const { return stacks.front().calls; }

  Difference difference;
  std::string label;  // Its value of the dividing label, if there is one.
  // First comes the one that has changed most in the line's direction.
  std::vector<ChangedStack> stacks;
  Lead lead;  // Of that one. It has callers only if they stand for the line.
};

// A leading line of the base that was taken for one of another function.
struct Renaming {
  const Call* former = nullptr;
  const Call* present = nullptr;
  double bytes = 0;  // In the base.
};

struct Comparison {
  // Both must outlive this, and show the same kind of figure.
  Comparison(const Explanation& base, const Explanation& next);

  const Explanation& SideOf(Era era) const {
    return era == kBase ? base : next;
  }
  // The largest that goes the way of the total, or else any. Null if none.
  const ChangedLine* Foremost() const;

  const Explanation& base;
  const Explanation& next;
  const CommonCalls common;
  Renaming largest_renaming;
  Difference total;
  std::vector<ChangedLine> lines;   // Only those that count, the largest first.
  std::vector<ChangedLine> others;  // In no order.
  Difference rest;                  // Their sum.
};

// Whether it has what was at the peak.
bool ShowsPeak(const Explanation& explanation);
// Whether both have one process as their first.
bool IsOneRun(const Capture& one, const Capture& other);
// How much the new heap may have gained without one more sample.
double GainBetweenSamples(const Comparison& comparison);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_COMPARISON_H_

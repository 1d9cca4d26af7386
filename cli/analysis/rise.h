// Finds the rise that a curve is in now, if it is in one.
//
// It fits the model of fit.h to the whole life, and then to ever shorter
// stretches that end now, and takes the one that gives the present rate best. A
// stretch cannot see what came before it, so its rise must also stand out from
// the rest of the life: from earlier falls, from a cache's slow filling, and
// from a single step.

#ifndef HEAPSIFT_CLI_ANALYSIS_RISE_H_
#define HEAPSIFT_CLI_ANALYSIS_RISE_H_

#include <optional>

#include "cli/analysis/curve.h"
#include "cli/analysis/fit.h"

namespace heapsift::cli {

// The share of a life that may be its start-up.
inline constexpr double kStartUpShare = 0.1;
// A change of so many standard deviations is no noise.
inline constexpr double kSureDeviations = 3.5;

struct Rise {
  double RelativeError() const { return rate.deviation / rate.value; }

  Estimate rate;
  double onset = 0;
  // Only of one in steps: the share of its level that it would hold if it grew
  // evenly.
  std::optional<double> filled_share = {};
};

// Anything shorter may be one task that has yet to finish.
double ShortestRise(double seconds_lived);

// It must add `least_rise` bytes. `doubt` is the chance of a mistake that is
// accepted.
std::optional<Rise> FindRise(const Curve& curve, double least_rise,
                             double doubt);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RISE_H_

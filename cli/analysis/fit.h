// The model behind every verdict. Over one stretch that ends now,
//
//   level = shape + the program's own wander + the sampling error.
//
// The shape is one of a small family: level, a ramp from any moment to any
// other, two paces that meet at some moment, or a smooth curve. The wander is
// of unknown size, and is either bounded, as a working set's is, or adds up, as
// bursts do. The sampling error is known, and so is its correlation in time.
//
// Each pair of a shape and a wander is fitted by generalised least squares, and
// weighed by its prior and its marginal likelihood. The chance of growth and
// the present rate are averages by those weights. So a curve with few samples
// gets its mean rate, and one with many gets the rate at its end.

#ifndef HEAPSIFT_CLI_ANALYSIS_FIT_H_
#define HEAPSIFT_CLI_ANALYSIS_FIT_H_

#include <array>
#include <cstddef>

#include "cli/analysis/curve.h"

namespace heapsift::cli {

// A stretch of a curve, at evenly spaced knots. A history has 16 to 32 points
// in any stretch that ends now, so more knots would add nothing.
struct Stretch {
  static constexpr size_t kCells = 24;
  using Knots = std::array<double, kCells + 1>;

  Stretch(const Curve& whole, double length);

  double TimeOf(double knot) const { return start + seconds * knot / kCells; }

  const Curve& curve;
  double start;
  double seconds;
  // Means around each knot. One that stands out from both of its neighbours
  // takes the nearer one's value, since a table that is being rebuilt is for a
  // moment double, or nothing.
  Knots levels = {};
};

// With its standard deviation.
struct Estimate {
  double value = 0;
  double deviation = 0;
};

struct Fit {
  // That the shape still rises at the end, and that it is level throughout.
  double chance_of_growth = 0;
  double chance_of_level = 0;

  // Given that it still rises: how fast, since when, and how far the levels lie
  // from the likeliest such shape, over many cells and from one to the next.
  Estimate rate;
  double onset = 0;
  double misfit = 0;
  double ripple = 0;

  // That it approaches a ceiling, as a cache does. It then has `remaining`
  // bytes to go, of which it gains two thirds in each `seconds`.
  struct Fading {
    double chance = 0;
    double remaining = 0;
    double seconds = 1;
  } fading;

  // Over the whole stretch, if it is taken for a straight line.
  Estimate straight_rise;
};

// A late pace that adds less than `least_rise` in all, and is a fraction of the
// pace before it, counts as an end.
Fit FitStretch(const Stretch& stretch, double least_rise);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_FIT_H_

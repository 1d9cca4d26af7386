// How much something has held over a life, and how well that is known. RSS, the
// heap and each site are all judged as such a curve. Times are seconds since
// the capture's first process started.

#ifndef HEAPSIFT_CLI_ANALYSIS_CURVE_H_
#define HEAPSIFT_CLI_ANALYSIS_CURVE_H_

#include <vector>

namespace heapsift::cli {

struct Curve {
  // The sampling error of a level has two parts. What is still in use keeps its
  // error, which so adds up over time and cancels between two moments. What has
  // been freed since has taken its error with it.
  struct Point {
    double time = 0;
    double level = 0;
    double freed_since = 0;  // Part of the level.
    double kept_variance = 0;
    double freed_variance = 0;
  };

  double now() const { return points.back().time; }
  double level() const { return points.back().level; }

  // On the straight line between two points, and level beyond the ends.
  Point At(double time) const;
  double MeanLevel(double from, double to) const;
  // Of the difference between the levels at two moments.
  double Variance(double from, double to) const;
  // The change from `time` to now, and one deviation of its sampling error.
  double GainSince(double time) const { return level() - At(time).level; }
  double NoiseSince(double time) const;
  // As if the present were `time`.
  Curve Until(double time) const;
  // Of the blocks that have outlived the young ones, up to the last birth that
  // can have. No working set blurs it.
  Curve OfOldBlocks() const;

  std::vector<Point> points;  // In order, and never empty.
  // What one sample usually stands for. 0 if the levels are exact.
  double sample_bytes = 0;
  // How much of the earlier levels is a guess, for want of a history. The guess
  // is on the side of no growth.
  double guessed_bytes = 0;
  // The age by which nearly all of the blocks that get freed have been. 0 if
  // none is freed, or if that is not known.
  double young_seconds = 0;
  bool is_of_kernel = false;  // Then nothing says what has been freed.
};

// The moments at which to take a curve that ends `now`: closer together the
// later they are, as the points of a history are.
std::vector<double> MomentsUntil(double now);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CURVE_H_

#include "cli/analysis/curve.h"

#include <algorithm>
#include <cmath>

namespace heapsift::cli {

Curve::Point Curve::At(double time) const {
  const auto after = std::ranges::upper_bound(points, time, {}, &Point::time);
  Point point = after == points.begin() ? *after : *(after - 1);
  if (after != points.begin() && after != points.end()) {
    const double share = (time - point.time) / (after->time - point.time);
    for (double Point::*field : {&Point::level, &Point::freed_since,
                                 &Point::kept_variance, &Point::freed_variance})
      point.*field += share * ((*after).*field - point.*field);
  }
  point.time = time;
  return point;
}

double Curve::MeanLevel(double from, double to) const {
  Point last = At(from);
  if (to <= from) return last.level;
  double area = 0;
  const auto advance = [&](const Point& next) {
    area += (next.time - last.time) * (next.level + last.level) / 2;
    last = next;
  };
  for (auto next = std::ranges::upper_bound(points, from, {}, &Point::time);
       next != points.end() && next->time < to; ++next)
    advance(*next);
  advance(At(to));
  return area / (to - from);
}

double Curve::Variance(double from, double to) const {
  const Point first = At(from);
  const Point last = At(to);
  return std::abs(last.kept_variance - first.kept_variance) +
         first.freed_variance + last.freed_variance;
}

double Curve::NoiseSince(double time) const {
  return std::sqrt(Variance(time, now()));
}

Curve Curve::Until(double time) const {
  Curve earlier = *this;
  std::erase_if(earlier.points,
                [&](const Point& point) { return point.time >= time; });
  earlier.points.push_back(At(time));
  return earlier;
}

Curve Curve::OfOldBlocks() const {
  Curve old = Until(now() - young_seconds);
  for (Point& point : old.points) {
    point = {.time = point.time,
             .level = point.level - point.freed_since,
             .kept_variance = point.kept_variance};
  }
  old.young_seconds = 0;
  return old;
}

std::vector<double> MomentsUntil(double now) {
  // Somewhat finer than a history, and than the ticks of births.
  constexpr double kStepsInAnAge = 48;
  constexpr double kFewestSteps = 96;
  constexpr double kShortestStep = 0.05;
  std::vector<double> moments;
  for (double age = 0; age < now;) {
    moments.push_back(now - age);
    age += std::max(std::min(age / kStepsInAnAge, now / kFewestSteps),
                    kShortestStep);
  }
  moments.push_back(0);
  std::ranges::reverse(moments);
  return moments;
}

}  // namespace heapsift::cli

#ifndef HEAPSIFT_BENCHMARKS_STATISTICS_H_
#define HEAPSIFT_BENCHMARKS_STATISTICS_H_

#include <algorithm>
#include <cmath>
#include <vector>

namespace heapsift {

inline double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

struct Estimate {
  double median;
  double low;
  double high;
};

// With a 95% interval that assumes no distribution. From fewer than six values,
// it is their range.
inline Estimate EstimateMedian(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const size_t count = values.size();
  // Each value falls below the true median as a coin falls.
  size_t outside = 0;
  double chance = std::pow(0.5, count);
  for (double tail = chance;; ++outside) {
    chance *= static_cast<double>(count - outside) / (outside + 1);
    if ((tail += chance) > 0.025) break;
  }
  return {Median(values), values[outside], values[count - 1 - outside]};
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_STATISTICS_H_

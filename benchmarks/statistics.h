#ifndef HEAPSIFT_BENCHMARKS_STATISTICS_H_
#define HEAPSIFT_BENCHMARKS_STATISTICS_H_

#include <algorithm>
#include <vector>

namespace heapsift {

inline double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_STATISTICS_H_

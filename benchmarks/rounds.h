// Interleaved runs, and the medians taken from them.

#ifndef HEAPSIFT_BENCHMARKS_ROUNDS_H_
#define HEAPSIFT_BENCHMARKS_ROUNDS_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/configuration.h"

namespace heapsift {

// What one run measured, by name.
using Figures = std::map<std::string, double>;

// Runs every configuration once per round, forwards and backwards by turns.
// Neighbours thus meet the same machine noise, which cancels in their ratio.
class Rounds {
 public:
  Rounds(std::vector<Configuration> configurations, int count,
         const std::function<Figures(const Configuration&)>& measure);

  // NaN for a peer that loses callers and crashed in every round.
  double MedianOf(const Configuration& configuration,
                  const std::string& figure) const;

  // The medians of subject / baseline and subject - baseline, round by round.
  double Ratio(const Comparison& comparison, const std::string& figure) const;
  double Difference(const Comparison& comparison,
                    const std::string& figure) const;

 private:
  double PairedMedian(
      const Comparison& comparison, const std::string& figure,
      const std::function<double(double, double)>& combine) const;

  std::map<std::string, std::vector<Figures>> runs_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_ROUNDS_H_

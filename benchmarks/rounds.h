// Interleaved runs, and the medians taken from them.

#ifndef HEAPSIFT_BENCHMARKS_ROUNDS_H_
#define HEAPSIFT_BENCHMARKS_ROUNDS_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/statistics.h"

namespace heapsift {

// By the clock on the wall.
double SecondsOf(const std::function<void()>& work);

// What one run measured, by name.
using Figures = std::map<std::string, double>;

// Runs every configuration once per round, forwards and backwards by turns.
// Neighbours thus meet the same machine noise, which cancels in their ratio.
class Rounds {
 public:
  using Measure = std::function<Figures(const Configuration&)>;

  Rounds(std::vector<Configuration> configurations, int count,
         const Measure& measure);

  // For CPU time. All runs of a round share one core at once, so they meet the
  // same noise to within a time slice.
  static Rounds SideBySide(const std::vector<Configuration>& configurations,
                           int count, const Measure& measure);

  // NaN for a peer that loses callers and crashed in every round.
  double MedianOf(const Configuration& configuration,
                  const std::string& figure) const;

  // The medians of subject / baseline and subject - baseline, round by round.
  double Ratio(const Comparison& comparison, const std::string& figure) const;
  Estimate RatioWithInterval(const Comparison& comparison,
                             const std::string& figure) const;
  double Difference(const Comparison& comparison,
                    const std::string& figure) const;

 private:
  Rounds() = default;

  std::vector<double> Paired(
      const Comparison& comparison, const std::string& figure,
      const std::function<double(double, double)>& combine) const;

  // A run that crashed is empty.
  std::map<std::string, std::vector<Figures>> runs_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_ROUNDS_H_

#include "benchmarks/rounds.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "benchmarks/statistics.h"

namespace heapsift {

Rounds::Rounds(std::vector<Configuration> configurations, int count,
               const std::function<Figures(const Configuration&)>& measure) {
  for (int round = 0; round < count; ++round) {
    for (const Configuration& configuration : configurations) {
      std::vector<Figures>& runs = runs_[configuration.name];
      try {
        runs.push_back(measure(configuration));
      } catch (const std::runtime_error&) {
        if (configuration.role != Role::kPeerThatLosesCallers) throw;
      }
    }
    std::reverse(configurations.begin(), configurations.end());
  }
}

double Rounds::MedianOf(const Configuration& configuration,
                        const std::string& figure) const {
  std::vector<double> values;
  for (const Figures& run : runs_.at(configuration.name)) {
    values.push_back(run.at(figure));
  }
  return values.empty() ? NAN : Median(values);
}

double Rounds::Ratio(const Comparison& comparison,
                     const std::string& figure) const {
  return PairedMedian(comparison, figure, std::divides<>());
}

double Rounds::Difference(const Comparison& comparison,
                          const std::string& figure) const {
  return PairedMedian(comparison, figure, std::minus<>());
}

double Rounds::PairedMedian(
    const Comparison& comparison, const std::string& figure,
    const std::function<double(double, double)>& combine) const {
  const std::vector<Figures>& subject = runs_.at(comparison.subject.name);
  const std::vector<Figures>& baseline = runs_.at(comparison.baseline.name);
  std::vector<double> values(subject.size());
  for (size_t round = 0; round < values.size(); ++round) {
    values[round] =
        combine(subject[round].at(figure), baseline.at(round).at(figure));
  }
  return Median(values);
}

}  // namespace heapsift

#include "benchmarks/rounds.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <stdexcept>

#include "benchmarks/cores.h"

namespace heapsift {

double SecondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

Rounds::Rounds(std::vector<Configuration> configurations, int count,
               const Measure& measure) {
  for (int round = 0; round < count; ++round) {
    for (const Configuration& configuration : configurations) {
      std::vector<Figures>& runs = runs_[configuration.name];
      try {
        runs.push_back(measure(configuration));
      } catch (const std::runtime_error&) {
        if (configuration.role != Role::kPeerThatLosesCallers) throw;
        runs.emplace_back();
      }
    }
    std::reverse(configurations.begin(), configurations.end());
  }
}

Rounds Rounds::SideBySide(const std::vector<Configuration>& configurations,
                          int count, const Measure& measure) {
  const std::vector<int> cores = AllowedCores();
  Rounds rounds;
  // Two rounds at a time, each on a core of its own.
  const int at_once = std::min<int>(cores.size(), 2);
  for (int first = 0; first < count; first += at_once) {
    std::multimap<std::string, std::future<Figures>> runs;
    for (int i = 0; i < std::min(at_once, count - first); ++i) {
      for (const Configuration& configuration : configurations) {
        runs.emplace(configuration.name, std::async(std::launch::async, [&, i] {
                       PinTo(cores[i]);
                       return measure(configuration);
                     }));
      }
    }
    for (auto& [name, run] : runs) rounds.runs_[name].push_back(run.get());
  }
  return rounds;
}

double Rounds::MedianOf(const Configuration& configuration,
                        const std::string& figure) const {
  std::vector<double> values;
  for (const Figures& run : runs_.at(configuration.name)) {
    if (!run.empty()) values.push_back(run.at(figure));
  }
  return values.empty() ? NAN : Median(values);
}

double Rounds::Ratio(const Comparison& comparison,
                     const std::string& figure) const {
  return RatioWithInterval(comparison, figure).median;
}

Estimate Rounds::RatioWithInterval(const Comparison& comparison,
                                   const std::string& figure) const {
  return EstimateMedian(Paired(comparison, figure, std::divides<>()));
}

double Rounds::Difference(const Comparison& comparison,
                          const std::string& figure) const {
  return Median(Paired(comparison, figure, std::minus<>()));
}

std::vector<double> Rounds::Paired(
    const Comparison& comparison, const std::string& figure,
    const std::function<double(double, double)>& combine) const {
  const std::vector<Figures>& subject = runs_.at(comparison.subject.name);
  const std::vector<Figures>& baseline = runs_.at(comparison.baseline.name);
  std::vector<double> values;
  for (size_t round = 0; round < subject.size(); ++round) {
    if (subject[round].empty() || baseline.at(round).empty()) continue;
    values.push_back(
        combine(subject[round].at(figure), baseline[round].at(figure)));
  }
  if (values.empty()) values.push_back(NAN);
  return values;
}

}  // namespace heapsift

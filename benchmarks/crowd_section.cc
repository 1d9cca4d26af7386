// Whether starting ten times the workers costs ten times as much.

#include <string>
#include <vector>

#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/trial.h"

namespace heapsift {
namespace {

double CpuSecondsToStart(const Configuration& configuration, int workers) {
  const Trial trial = RunProgram(
      configuration,
      {Dependency("benchmarks/crowd_workload"), std::to_string(workers)});
  return NumbersIn(trial.outcome.out).at(0);
}

}  // namespace

void CompareCrowd(const Settings& settings) {
  const int few = settings.Work(200);
  const int many = 10 * few;
  // The workers' exits are not measured, so their files would only take time.
  Configuration shim = WithVariables(Shim(), settings.variables);
  shim.environment.emplace("HEAPSIFT_EXIT_PROFILES", "first");
  const std::vector<Configuration> both = {OwnAllocator(), shim};
  const Rounds rounds(
      both, settings.RoundsOr(7), [&](const Configuration& configuration) {
        const double small = CpuSecondsToStart(configuration, few);
        const double large = CpuSecondsToStart(configuration, many);
        return Figures{
            {"few", small}, {"many", large}, {"ratio", large / small}};
      });
  StartTable(
      "CPU seconds to fork workers that each take a sample and stay. The "
      "ratio's target is at most 12:",
      {"Configuration", std::to_string(few) + " workers",
       std::to_string(many) + " workers", "Ratio"});
  for (const Configuration& configuration : both) {
    PrintRow({configuration.name,
              Fixed(rounds.MedianOf(configuration, "few"), 3),
              Fixed(rounds.MedianOf(configuration, "many"), 3),
              Times(rounds.MedianOf(configuration, "ratio"))});
  }
}

}  // namespace heapsift

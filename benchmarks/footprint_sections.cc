// The sections on what the profiler takes from a large host and a trivial one.

#include <chrono>
#include <string>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/trial.h"
#include "tests/harness/files.h"

namespace heapsift {
namespace {

Figures MeasureLargeHeap(Configuration configuration, int mebibytes) {
  const LedgerDirectory ledgers;
  configuration.environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers.path());
  const Trial trial =
      RunProgram(configuration, {Dependency("benchmarks/large_heap_workload"),
                                 std::to_string(mebibytes)});
  const std::vector<double> numbers = NumbersIn(trial.outcome.out);
  return {{"small", numbers.at(0)},
          {"large", numbers.at(1)},
          {"mib", numbers.at(2) / (1 << 20)}};
}

Figures MeasureStartup(const Configuration& configuration,
                       const std::string& directory) {
  const test::Command command =
      CommandFor(AtDefaults(configuration), {"/bin/true"}, directory);
  const auto start = std::chrono::steady_clock::now();
  const test::Process process(command);
  const Usage usage = UsageOf(process);
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  CheckOutcome(configuration, process.Wait());
  return {{"wall", elapsed.count()}, {"cpu", usage.cpu_seconds * 1e3}};
}

}  // namespace

void CompareScale(const Settings& settings) {
  const std::vector<Comparison> comparisons =
      OurComparisons(settings.variables);
  StartTable(
      "Memory added (private pages and ledger) and nanoseconds per pair (ratio "
      "to the baseline), with a live heap from 8192 stacks:",
      {"Configuration", "Baseline", "Live MiB", "Added MiB", "4 MiB + 0.5%",
       "≤128 B", "≤16 KiB"});
  for (const Comparison& comparison : comparisons) {
    for (const int full_size : {1 << 10, 10 << 10}) {
      const int mebibytes = settings.Work(full_size);
      const Rounds rounds(ConfigurationsOf({comparison}), settings.RoundsOr(5),
                          [&](const Configuration& configuration) {
                            return MeasureLargeHeap(configuration, mebibytes);
                          });
      const auto cost = [&](const std::string& figure) {
        return Fixed(rounds.MedianOf(comparison.subject, figure), 1) + " (" +
               Times(rounds.Ratio(comparison, figure)) + ")";
      };
      PrintRow({comparison.subject.name, comparison.baseline.name,
                std::to_string(mebibytes),
                Fixed(rounds.Difference(comparison, "mib"), 2),
                Fixed(4 + 0.005 * mebibytes, 1), cost("small"), cost("large")});
    }
  }
}

void CompareStartup(const Settings& settings) {
  const std::vector<Comparison> comparisons =
      ControlAndOurComparisons(settings.variables);
  const test::ScratchDirectory directory;
  const Rounds rounds(ConfigurationsOf(comparisons), settings.RoundsOr(101),
                      [&](const Configuration& configuration) {
                        return MeasureStartup(configuration, directory.path());
                      });
  StartTable("Milliseconds to start and end `/bin/true`:",
             {"Configuration", "Baseline", "Elapsed", "Added", "Added CPU"});
  for (const Comparison& comparison : comparisons) {
    PrintRow({comparison.subject.name, comparison.baseline.name,
              Fixed(rounds.MedianOf(comparison.subject, "wall"), 2),
              Fixed(rounds.Difference(comparison, "wall"), 2),
              Fixed(rounds.Difference(comparison, "cpu"), 2)});
  }
}

}  // namespace heapsift

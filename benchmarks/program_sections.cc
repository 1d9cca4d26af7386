// The section that times real programs.

#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/markdown.h"
#include "benchmarks/real_programs.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"

namespace heapsift {

void ComparePrograms(const Settings& settings) {
  std::vector<Comparison> comparisons =
      ControlAndOurComparisons(settings.variables);
  if (settings.variables.empty()) {
    comparisons.push_back({Shim(), Forwarding(OwnAllocator())});
    comparisons.push_back(
        GperftoolsWithCompleteStacks(settings.new_gperftools));
    comparisons.push_back({JemallocSampling(), Jemalloc()});
  }
  // Each run takes a few seconds.
  Settings longer = settings;
  longer.scale = 12;
  StartTable("CPU time, user and system, with 95% intervals:",
             {"Program", "Configuration", "Baseline", "ms", "Baseline ms",
              "Overhead", "Peak RSS, MiB", "Baseline RSS"});
  for (const RealProgram& program : ChosenPrograms(settings)) {
    const Rounds rounds = Rounds::SideBySide(
        ConfigurationsOf(comparisons), settings.RoundsOr(6),
        [&](const Configuration& configuration) {
          // A quick run's heap may not be worth a ledger.
          const Usage usage =
              program
                  .run(settings.quick ? configuration
                                      : AtDefaults(configuration),
                       longer)
                  .usage;
          return Figures{{"ms", usage.cpu_seconds * 1e3},
                         {"rss", usage.peak_rss_mib}};
        });
    for (const auto& [subject, baseline] : comparisons) {
      PrintRow({program.name, subject.name, baseline.name,
                Fixed(rounds.MedianOf(subject, "ms"), 0),
                Fixed(rounds.MedianOf(baseline, "ms"), 0),
                Overhead(rounds.RatioWithInterval({subject, baseline}, "ms")),
                Fixed(rounds.MedianOf(subject, "rss"), 1),
                Fixed(rounds.MedianOf(baseline, "rss"), 1)});
    }
  }
}

}  // namespace heapsift

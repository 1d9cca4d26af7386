// What a fork costs, and how long a dump from outside takes.

#include <string>
#include <vector>

#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/statistics.h"
#include "benchmarks/trial.h"

namespace heapsift {
namespace {

std::vector<std::string> Workload(const std::string& mode, int amount) {
  return {Dependency("benchmarks/ledger_workload"), mode,
          std::to_string(amount)};
}

void CompareFork(const Settings& settings) {
  const std::vector<Comparison> comparisons = {
      {WithVariables(Shim(), settings.variables), OwnAllocator()},
      GperftoolsWithCompleteStacks(settings.new_gperftools),
      {JemallocSampling(), Jemalloc()}};
  StartTable("From fork to wait, with a 1 GiB heap:",
             {"Heap", "Child", "Configuration", "Baseline ms", "Ratio"});
  for (const char* heap : {"resident", "untouched"}) {
    const Rounds rounds(ConfigurationsOf(comparisons), settings.RoundsOr(5),
                        [&](const Configuration& configuration) {
                          const std::vector<double> numbers = NumbersIn(
                              RunProgram(AtDefaults(configuration),
                                         Workload(heap, settings.Work(1024)))
                                  .outcome.out);
                          return Figures{{"exits at once", numbers.at(0)},
                                         {"takes a sample", numbers.at(1)}};
                        });
    for (const char* child : {"exits at once", "takes a sample"}) {
      for (const Comparison& comparison : comparisons) {
        PrintRow({heap, child, comparison.subject.name,
                  Fixed(rounds.MedianOf(comparison.baseline, child), 2),
                  Times(rounds.RatioWithInterval(comparison, child))});
      }
    }
  }
}

// The seconds, and the size as a share of what gzip -6 makes of the same bytes.
std::vector<std::string> MeasureDump(int stacks, int rounds) {
  const test::ScratchDirectory ledgers;
  test::OutputOf(CommandFor(
      WithVariables(Shim(), {{"HEAPSIFT_SAMPLE_BYTES", "1"},
                             {"HEAPSIFT_MAX_MEMORY", "2G"},
                             {"HEAPSIFT_LEDGER_DIR", ledgers.path()}}),
      Workload("stacks", stacks), ledgers.path()));
  const std::string ledger = test::ListDirectory(ledgers.path()).at(0);
  std::vector<double> times(rounds);
  for (double& time : times) {
    time = SecondsOf([&] {
      test::OutputOf({{Dependency("cli/heapsift"), "dump", ledger, "--no-dwarf",
                       "-o", ledgers.Path("out.pb.gz")}});
    });
  }
  const std::string file = ledgers.Path("out.pb.gz");
  const auto size = static_cast<double>(test::ReadFile(file).size());
  const auto by_gzip = static_cast<double>(
      test::OutputOf({{"sh", "-c", "zcat $0 | gzip -6", file}}).size());
  return {std::to_string(stacks), Fixed(Median(times), 2),
          Fixed(size / by_gzip, 2)};
}

}  // namespace

void CompareLedger(const Settings& settings) {
  CompareFork(settings);
  StartTable("`heapsift dump --no-dwarf`, with stacks about 30 frames deep:",
             {"Stacks", "Seconds", "Size over gzip -6"});
  for (const int stacks : {settings.Work(100'000), settings.Work(1'000'000)}) {
    PrintRow(MeasureDump(stacks, settings.RoundsOr(3)));
  }
}

}  // namespace heapsift

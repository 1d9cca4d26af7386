// The sections that count instructions, which unlike times are repeatable.

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/real_programs.h"
#include "benchmarks/sections.h"
#include "benchmarks/statistics.h"
#include "tests/harness/files.h"

namespace heapsift {
namespace {

// Sums over the program and its children.
double CountInstructions(const RealProgram& program,
                         Configuration configuration,
                         const Settings& settings) {
  const test::ScratchDirectory counts;
  configuration.wrapper = {
      "valgrind",       "--tool=cachegrind",
      "--cache-sim=no", "--trace-children=yes",
      "--vgdb=no",      "--cachegrind-out-file=" + counts.Path("%p")};
  program.run(configuration, settings);
  double total = 0;
  for (const std::string& path : test::ListDirectory(counts.path())) {
    const std::string content = test::ReadFile(path);
    const std::string label = "\nsummary:";
    const size_t summary = content.rfind(label);
    if (summary == std::string::npos) {
      throw std::runtime_error("valgrind left an incomplete count");
    }
    total += std::stod(content.substr(summary + label.size()));
  }
  if (total == 0) throw std::runtime_error("valgrind counted nothing");
  return total;
}

// Counts do not depend on load, so this uses every core.
std::map<std::string, double> CountInParallel(
    const RealProgram& program,
    const std::vector<Configuration>& configurations,
    const Settings& settings) {
  const size_t rounds = settings.RoundsOr(1);
  std::map<std::string, std::vector<double>> counts;
  for (const Configuration& each : configurations) {
    counts[each.name].resize(rounds);
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < configurations.size() * rounds; i = next++) {
      const Configuration& each = configurations[i / rounds];
      counts.at(each.name)[i % rounds] =
          CountInstructions(program, each, settings);
    }
  };
  std::vector<std::future<void>> workers(
      std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  std::map<std::string, double> medians;
  for (const auto& [name, values] : counts) medians[name] = Median(values);
  return medians;
}

// The difference of two runs, so that start-up cancels out.
double CountPerPair(const Configuration& configuration, const char* mode,
                    int size, int batch, const Settings& settings) {
  // The workload runs nine timed batches, after one more that fills the heap.
  const auto count = [&](int pairs) {
    const auto run = [&](const Configuration& counted, const Settings&) {
      return RunProgram(counted,
                        {Dependency("benchmarks/malloc_workload"), mode,
                         std::to_string(size), std::to_string(9 * pairs)});
    };
    return CountInstructions({"", run}, configuration, settings);
  };
  return (count(2 * batch) - count(batch)) / (10 * batch);
}

}  // namespace

void CompareFastPaths(const Settings& settings) {
  struct Pair {
    const char* name;
    const char* mode;
    int size;
    int batch;
    test::Environment variables;
  };
  const Pair pairs[] = {
      {"not sampled",
       "malloc",
       128,
       100'000,
       {{"HEAPSIFT_SAMPLE_BYTES", "1T"}}},
      {"sampled, from one stack", "scratch", 8 << 20, 2000, {}},
      {"sampled, from two in turn", "alternate", 8 << 20, 2000, {}}};
  StartTable("Instructions in a malloc/free pair, 24 frames deep:",
             {"Pair", "Configuration", "Baseline count", "Added"});
  for (const Pair& pair : pairs) {
    const auto count = [&](const Configuration& configuration) {
      return CountPerPair(WithVariables(configuration, pair.variables),
                          pair.mode, pair.size, pair.batch, settings);
    };
    for (const auto& [subject, baseline] : OurComparisons(settings.variables)) {
      const double baseline_count = count(baseline);
      PrintRow({pair.name, subject.name, Fixed(baseline_count, 1),
                Fixed(count(subject) - baseline_count, 1)});
    }
  }
}

void CompareInstructions(const Settings& settings) {
  const std::vector<Comparison> comparisons =
      ControlAndOurComparisons(settings.variables);
  StartTable("Millions of user-space instructions, counted by valgrind:",
             {"Program", "Configuration", "Baseline", "Count", "Baseline count",
              "Overhead"});
  for (const RealProgram& program : ChosenPrograms(settings)) {
    const std::map<std::string, double> counts =
        CountInParallel(program, ConfigurationsOf(comparisons), settings);
    for (const auto& [subject, baseline] : comparisons) {
      const double count = counts.at(subject.name);
      const double baseline_count = counts.at(baseline.name);
      PrintRow({program.name, subject.name, baseline.name,
                Fixed(count / 1e6, 1), Fixed(baseline_count / 1e6, 1),
                Overhead(count / baseline_count)});
    }
  }
}

}  // namespace heapsift

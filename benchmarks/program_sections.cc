// The sections that run real programs.

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/markdown.h"
#include "benchmarks/real_programs.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "tests/harness/files.h"

namespace heapsift {
namespace {

std::vector<RealProgram> ChosenPrograms(const Settings& settings) {
  std::vector<RealProgram> programs = RealPrograms();
  std::erase_if(programs, [&](const RealProgram& program) {
    return !settings.program.empty() && program.name != settings.program;
  });
  return programs;
}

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
  std::map<std::string, double> counts;
  for (const Configuration& each : configurations) counts[each.name] = 0;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < configurations.size(); i = next++) {
      counts.at(configurations[i].name) =
          CountInstructions(program, configurations[i], settings);
    }
  };
  std::vector<std::future<void>> workers(
      std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return counts;
}

}  // namespace

void ComparePrograms(const Settings& settings) {
  std::vector<Comparison> comparisons =
      ControlAndOurComparisons(settings.variables);
  if (settings.variables.empty()) {
    // Each peer goes after our library for the same allocator, to run close to
    // the baseline that they share.
    comparisons.insert(comparisons.end() - 1,
                       {{GperftoolsSampling("libgcc"), Tcmalloc()},
                        {GperftoolsSampling("libunwind"), Tcmalloc()}});
    comparisons.push_back({JemallocSampling(), Jemalloc()});
  }
  StartTable("CPU time, user and system:",
             {"Program", "Configuration", "Baseline", "ms", "Baseline ms",
              "Overhead", "Peak RSS, MiB", "Baseline RSS"});
  for (const RealProgram& program : ChosenPrograms(settings)) {
    const Rounds rounds(ConfigurationsOf(comparisons), settings.RoundsOr(7),
                        [&](const Configuration& configuration) {
                          const Usage usage =
                              program.run(configuration, settings).usage;
                          return Figures{{"ms", usage.cpu_seconds * 1e3},
                                         {"rss", usage.peak_rss_mib}};
                        });
    for (const auto& [subject, baseline] : comparisons) {
      PrintRow({program.name, subject.name, baseline.name,
                Fixed(rounds.MedianOf(subject, "ms"), 0),
                Fixed(rounds.MedianOf(baseline, "ms"), 0),
                Overhead(rounds.Ratio({subject, baseline}, "ms")),
                Fixed(rounds.MedianOf(subject, "rss"), 1),
                Fixed(rounds.MedianOf(baseline, "rss"), 1)});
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

// The sections that time malloc/free pairs.

#include <algorithm>
#include <string>
#include <vector>

#include "benchmarks/configuration.h"
#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/trial.h"

namespace heapsift {
namespace {

struct Mix {
  const char* name;
  int max_size;
  int pairs;  // Few, so that compared runs are close in time.
};

struct Threading {
  const char* name;
  const char* mode;
  int threads;
  int rounds;
};

constexpr Mix kMixes[] = {{"≤128 B", 128, 600'000},
                          {"≤1 KiB", 1 << 10, 300'000},
                          {"≤16 KiB", 16 << 10, 45'000}};
constexpr Threading kThreadings[] = {
    {"1 thread", "malloc", 1, 11},
    {"2 threads", "malloc", 2, 11},
    {"16 threads", "malloc", 16, 3},
    {"2 threads that free each other's blocks", "handoff", 2, 3}};

// gperftools 2.10 takes no sample in about the main thread's first 16 MiB.
constexpr int kWarmUpBytes = 24 << 20;

Rounds TimePairs(const std::vector<Configuration>& configurations, int rounds,
                 const Threading& threading, int max_size, int pairs,
                 int warm_up) {
  const std::vector<std::string> argv = {
      Dependency("benchmarks/malloc_workload"),
      threading.mode,
      std::to_string(max_size),
      std::to_string(pairs),
      std::to_string(threading.threads),
      std::to_string(warm_up)};
  return {configurations, rounds, [&](const Configuration& configuration) {
            const Trial trial = RunProgram(configuration, argv);
            return Figures{{"ns", NumbersIn(trial.outcome.out)[0]},
                           {"rss", trial.usage.peak_rss_mib}};
          }};
}

const Configuration& FastestPeer(
    const std::vector<Configuration>& configurations, const Rounds& rounds) {
  const auto time = [&](const Configuration& configuration) {
    return configuration.role == Role::kPeer
               ? rounds.MedianOf(configuration, "ns")
               : INFINITY;
  };
  return *std::ranges::min_element(configurations, {}, time);
}

// Puts the variants that `settings` ask for next to each of ours. Returns the
// pairs to compare.
std::vector<Comparison> AddVariants(std::vector<Configuration>& configurations,
                                    const Settings& settings) {
  std::vector<Comparison> variants;
  for (auto it = configurations.begin(); it != configurations.end(); ++it) {
    if (it->role != Role::kOurs) continue;
    if (!settings.variables.empty()) {
      variants.push_back({WithVariables(*it, settings.variables), *it});
      it = configurations.insert(it, variants.back().subject) + 1;
    }
    if (!settings.other_build.empty()) {
      variants.push_back({*it, FromOtherBuild(*it, settings.other_build)});
      it = configurations.insert(it, variants.back().baseline) + 1;
    }
  }
  return variants;
}

// Each of `columns` holds the runs of one workload.
void PrintTimes(const std::vector<Configuration>& configurations,
                const std::vector<Rounds>& columns) {
  for (const Configuration& configuration : configurations) {
    Row row = {configuration.name};
    for (const Rounds& rounds : columns) {
      row.push_back(Fixed(rounds.MedianOf(configuration, "ns"), 1) + " (" +
                    Fixed(rounds.MedianOf(configuration, "rss"), 0) + ")");
    }
    PrintRow(row);
  }
}

void PrintRatios(const std::vector<Comparison>& comparisons,
                 const std::vector<Rounds>& columns) {
  for (const Comparison& comparison : comparisons) {
    Row row = {"**" + comparison.subject.name + " / " +
               comparison.baseline.name + "**"};
    for (const Rounds& rounds : columns) {
      row.push_back(Times(rounds.RatioWithInterval(comparison, "ns")));
    }
    PrintRow(row);
  }
}

Configuration NewGperftools(const std::string& unwinder,
                            const Settings& settings) {
  return OtherGperftoolsSampling(unwinder, "2.18", settings.new_gperftools);
}

void CompareAppending(const Settings& settings) {
  const std::string script = absl::StrFormat(
      "def grow():\n text = ''\n for _ in range(%d): text += 'abcd'\ngrow()\n"
      "kept = bytes(16 << 20)  # So that there is a profile.",
      settings.Work(3'000'000));
  const Comparison comparison = {Shim(), OwnAllocator()};
  const Rounds rounds(
      ConfigurationsOf({comparison}), settings.RoundsOr(11),
      [&](const Configuration& configuration) {
        return Figures{
            {"s", RunProgram(configuration, {"/usr/bin/python3", "-c", script})
                      .usage.cpu_seconds}};
      });
  StartTable("CPU time of a Python that appends to one string:",
             {"Unprofiled, ms", "Under the shim"});
  PrintRow({Fixed(rounds.MedianOf(OwnAllocator(), "s") * 1e3, 0),
            Times(rounds.RatioWithInterval(comparison, "s"))});
}

constexpr char kUnits[] = "Nanoseconds per pair (peak RSS in MiB), ";

}  // namespace

void ComparePairs(const Settings& settings) {
  Configuration glibc = OwnAllocator();
  glibc.name = "glibc";
  // The replacement runs next to its closest rival.
  std::vector<Configuration> configurations = {
      glibc, Shim(), Tcmalloc(), Forwarding(Tcmalloc()), Replacement()};
  std::vector<Comparison> rivals = {{Replacement(), Forwarding(Tcmalloc())}};
  if (!settings.new_gperftools.empty()) {
    for (const char* unwinder : {"generic_fp", "libgcc"}) {
      configurations.push_back(NewGperftools(unwinder, settings));
      rivals.push_back({Replacement(), configurations.back()});
    }
  }
  for (const char* unwinder : {"libgcc", "libunwind", "generic_fp"}) {
    configurations.push_back(GperftoolsSampling(unwinder));
  }
  configurations.push_back(JemallocSampling());
  const std::vector<Comparison> variants =
      AddVariants(configurations, settings);

  for (const Threading& threading : kThreadings) {
    Row header = {""};
    Row ratios = {"**heapsift replacement / fastest complete peer**"};
    Row peers = {"that peer"};
    std::vector<Rounds> columns;
    for (const Mix& mix : kMixes) {
      const int pairs =
          settings.Work(mix.pairs) / std::max(1, threading.threads / 4);
      const int warm_up =
          std::max(kWarmUpBytes / (mix.max_size / 2), pairs / 2);
      const Rounds& rounds = columns.emplace_back(
          TimePairs(configurations, settings.RoundsOr(threading.rounds),
                    threading, mix.max_size, pairs, warm_up));
      const Configuration& peer = FastestPeer(configurations, rounds);
      header.push_back(mix.name);
      ratios.push_back(Times(rounds.Ratio({Replacement(), peer}, "ns")));
      peers.push_back(peer.name);
    }
    StartTable(std::string(kUnits) + threading.name + ":", header);
    PrintTimes(configurations, columns);
    PrintRow(ratios);
    PrintRow(peers);
    PrintRatios(rivals, columns);
    PrintRatios(variants, columns);
  }
}

void CompareSamples(const Settings& settings) {
  struct Pattern {
    Threading threading;
    int size;
    int pairs;
  };
  // At 8 MiB, every block is a sample.
  constexpr Pattern kPatterns[] = {
      {{"Scratch buffer of 8 MiB", "scratch", 1, 11}, 8 << 20, 180'000},
      {{"The same on 2 threads", "scratch", 2, 11}, 8 << 20, 180'000},
      {{"Blocks ≤256 KiB", "malloc", 1, 7}, 256 << 10, 18'000},
      {{"The same on 2 threads", "malloc", 2, 7}, 256 << 10, 18'000},
      {{"realloc by 4 B, up to 4 MiB", "grow", 1, 5}, 4 << 20, 900'000},
      {{"The same up to 16 KiB, over and over", "grow", 1, 5},
       16 << 10,
       900'000},
      {{"Up to 64 KiB", "grow", 1, 5}, 64 << 10, 900'000}};
  std::vector<Comparison> comparisons = {{Shim(), OwnAllocator()},
                                         {Replacement(), Tcmalloc()}};
  if (!settings.new_gperftools.empty()) {
    comparisons.push_back(
        {Replacement(), NewGperftools("generic_fp", settings)});
  }
  std::vector<Configuration> configurations = ConfigurationsOf(comparisons);
  const std::vector<Comparison> variants =
      AddVariants(configurations, settings);
  Row header = {""};
  Row added = {"**added by the shim**"};
  std::vector<Rounds> columns;
  for (const auto& [threading, size, pairs] : kPatterns) {
    header.push_back(threading.name);
    columns.push_back(TimePairs(configurations,
                                settings.RoundsOr(threading.rounds), threading,
                                size, settings.Work(pairs), 4096));
    added.push_back(
        Fixed(columns.back().Difference(comparisons.front(), "ns"), 0));
  }
  StartTable(std::string(kUnits) + "where samples are frequent:", header);
  PrintTimes(configurations, columns);
  PrintRow(added);
  PrintRatios(comparisons, columns);
  PrintRatios(variants, columns);
  CompareAppending(settings);
}

void CompareEverything(const Settings& settings) {
  const Configuration ours = ReplacementHeapProfile();
  std::vector<Configuration> configurations = {Heaptrack(), ours,
                                               GperftoolsHeapProfile()};
  const std::vector<Comparison> variants =
      AddVariants(configurations, settings);
  const Mix& mix = kMixes[1];
  constexpr int kPairs = 18'000;
  constexpr int kWarmUp = 4096;

  Row header = {""};
  std::vector<Rounds> columns;
  for (const Threading& threading : {kThreadings[0], kThreadings[1]}) {
    header.push_back(threading.name);
    columns.push_back(
        TimePairs(configurations, settings.RoundsOr(5), threading, mix.max_size,
                  settings.Work(kPairs) / threading.threads, kWarmUp));
  }
  StartTable(std::string(kUnits) + mix.name + ", all recorded:", header);
  PrintTimes(configurations, columns);
  PrintRatios({{GperftoolsHeapProfile(), ours}, {Heaptrack(), ours}}, columns);
  PrintRatios(variants, columns);
}

}  // namespace heapsift

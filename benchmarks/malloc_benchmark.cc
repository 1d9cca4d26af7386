// The cost of one allocation and one free, with glibc alone and under the shim
// at its default interval:
//
//   bazel run //benchmarks:malloc_benchmark -- --benchmark_min_time=2
//
// A preload applies to a whole process, so each round runs malloc_workload once
// with it and once without. Taking turns exposes both to the same machine
// noise, and fresh processes average over address space layouts. The counters
// are medians over the rounds; Time is the shim's mean.

#include <stdexcept>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "benchmarks/dependency.h"
#include "benchmarks/statistics.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace heapsift {
namespace {

constexpr int64_t kPairsPerRound = 1'000'000;

double NanosecondsPerPair(const std::string& api, int64_t max_size,
                          bool with_shim) {
  const test::ScratchDirectory directory;
  test::Command command = {
      .argv = {Dependency("benchmarks/malloc_workload"), api,
               std::to_string(max_size), std::to_string(kPairsPerRound)},
      .directory = directory.path()};
  if (with_shim) {
    command.environment["LD_PRELOAD"] =
        Dependency("malloc_hooks/libheapsift.so");
  }
  const double nanoseconds = std::stod(test::OutputOf(command));
  if (with_shim && test::ListDirectory(directory.path()).empty()) {
    throw std::runtime_error("the shim wrote no profile, so it did not sample");
  }
  return nanoseconds;
}

void Pair(benchmark::State& state, const std::string& api) {
  std::vector<double> glibc;
  std::vector<double> shim;
  std::vector<double> differences;
  std::vector<double> ratios;
  bool shim_first = false;
  while (state.KeepRunningBatch(kPairsPerRound)) {
    for (const bool with_shim : {shim_first, !shim_first}) {
      (with_shim ? shim : glibc)
          .push_back(NanosecondsPerPair(api, state.range(0), with_shim));
    }
    shim_first = !shim_first;
    differences.push_back(shim.back() - glibc.back());
    ratios.push_back(shim.back() / glibc.back());
    state.SetIterationTime(shim.back() * 1e-9 * kPairsPerRound);
  }
  state.counters["glibc_ns"] = Median(glibc);
  state.counters["shim_ns"] = Median(shim);
  state.counters["extra_ns"] = Median(differences);
  state.counters["ratio"] = Median(ratios);
}

void Configure(benchmark::internal::Benchmark* pair) {
  pair->ArgName("max_size")
      ->Arg(128)
      ->Arg(1 << 10)
      ->Arg(16 << 10)
      ->UseManualTime();
}

BENCHMARK_CAPTURE(Pair, malloc_free, "malloc")->Apply(Configure);
BENCHMARK_CAPTURE(Pair, new_delete, "new")->Apply(Configure);

}  // namespace
}  // namespace heapsift

BENCHMARK_MAIN();

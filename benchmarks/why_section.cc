// What it costs to record mappings, and to ask `heapsift why`.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/statistics.h"
#include "benchmarks/trial.h"

namespace heapsift {
namespace {

std::vector<std::string> WhyWorkload(const std::string& mode, int amount) {
  return {Dependency("benchmarks/why_workload"), mode, std::to_string(amount)};
}

void CompareMappingPairs(const Settings& settings) {
  const Configuration shim = WithVariables(Shim(), settings.variables);
  const Rounds rounds(
      {shim}, settings.RoundsOr(9), [&](const Configuration& configuration) {
        const std::vector<double> nanos =
            NumbersIn(RunProgram(configuration,
                                 WhyWorkload("pairs", settings.Work(100'000)))
                          .outcome.out);
        return Figures{{"unseen", nanos.at(0)},
                       {"added", nanos.at(1) - nanos.at(0)},
                       {"ratio", nanos.at(1) / nanos.at(0)}};
      });
  StartTable("Nanoseconds for an mmap and its munmap, at a depth of 24:",
             {"As system calls", "Added by recording", "Ratio"});
  PrintRow({Fixed(rounds.MedianOf(shim, "unseen"), 0),
            Fixed(rounds.MedianOf(shim, "added"), 0),
            Times(rounds.MedianOf(shim, "ratio"))});
}

// In milliseconds, since the last call.
double SlowestMapping(const test::Process& host) {
  const size_t printed = host.out().size();
  host.Signal(SIGUSR1);
  test::WaitUntil([&] { return host.out().size() > printed; });
  return std::stod(host.out().substr(printed));
}

void MeasureWhy(int mebibytes, int rounds) {
  const test::ScratchDirectory directory;
  const test::Process host(
      CommandFor(Shim(), WhyWorkload("hold", mebibytes), directory.path()));
  test::WaitUntil([&] { return !host.out().empty(); },
                  std::chrono::minutes(10));
  const std::string pid = std::to_string(host.pid());
  std::vector<double> seconds;
  std::vector<double> alone;
  std::vector<double> with_why;
  std::vector<double> with_rollup;
  for (int round = 0; round < rounds; ++round) {
    SlowestMapping(host);
    const auto start = std::chrono::steady_clock::now();
    test::OutputOf({{Dependency("cli/heapsift"), "why", pid, "--no-dwarf"}});
    const std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    seconds.push_back(time.count());
    with_why.push_back(SlowestMapping(host));
    std::this_thread::sleep_for(time);
    alone.push_back(SlowestMapping(host));
    test::ReadFile("/proc/" + pid + "/smaps_rollup");
    with_rollup.push_back(SlowestMapping(host));
  }
  PrintRow({Fixed(mebibytes / 1024.0, 1), Fixed(Median(seconds), 2),
            Fixed(Median(alone), 2), Fixed(Median(with_why), 2),
            Fixed(std::ranges::max(with_why), 2),
            Fixed(Median(with_rollup), 2)});
}

}  // namespace

void CompareWhy(const Settings& settings) {
  CompareMappingPairs(settings);
  StartTable(
      "`heapsift why --no-dwarf`, and the host's slowest mmap and munmap in "
      "milliseconds:",
      {"GiB resident", "Seconds", "Left alone", "During why", "Worst round",
       "During smaps_rollup"});
  const int most =
      static_cast<int>(sysconf(_SC_PHYS_PAGES) * getpagesize() * 3 / 4 >> 20);
  for (const int mebibytes : {1 << 10, 4 << 10, 40 << 10}) {
    MeasureWhy(settings.Work(std::min(mebibytes, most)), settings.RoundsOr(7));
    if (mebibytes >= most) break;
  }
}

}  // namespace heapsift

// What it costs to record mappings, and to ask `heapsift why` with and without
// a scan for holders.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "absl/strings/match.h"
#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/statistics.h"
#include "benchmarks/trial.h"

namespace heapsift {
namespace {

using Duration = std::chrono::duration<double>;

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

struct Answer {
  double seconds;
  Trial trial;
};

Answer AskWhy(const test::Process& host, std::vector<std::string> argv) {
  argv.insert(argv.begin(),
              {Dependency("cli/heapsift"), "why", std::to_string(host.pid())});
  Answer answer = {};
  answer.seconds =
      SecondsOf([&] { answer.trial = RunProgram(OwnAllocator(), argv); });
  return answer;
}

int MostMebibytes() {
  return static_cast<int>(sysconf(_SC_PHYS_PAGES) * getpagesize() * 3 / 4 >>
                          20);
}

void MeasureScan(const Configuration& configuration, int mebibytes,
                 const std::string& mode, int rounds) {
  const test::ScratchDirectory directory;
  const test::Process host(
      CommandFor(configuration,
                 {Dependency("benchmarks/holders_workload"),
                  std::to_string(mebibytes), mode},
                 directory.path()));
  test::WaitUntil([&] { return !host.out().empty(); },
                  std::chrono::minutes(10));
  const double gibibytes = mebibytes / 1024.0;
  std::vector<double> seconds;
  std::vector<double> memory;
  std::vector<double> alone;
  std::vector<double> with_scan;
  for (int round = 0; round < rounds; ++round) {
    const Answer base = AskWhy(host, {"--no-holders"});
    SlowestMapping(host);
    const Answer scan = AskWhy(host, {"--holders"});
    with_scan.push_back(SlowestMapping(host));
    if (!absl::StrContains(scan.trial.outcome.out, "held by heapsift::records"))
      throw std::runtime_error("no holder was found:\n" +
                               scan.trial.outcome.out);
    seconds.push_back((scan.seconds - base.seconds) / gibibytes);
    memory.push_back(
        (scan.trial.usage.peak_rss_mib - base.trial.usage.peak_rss_mib) /
        gibibytes);
    std::this_thread::sleep_for(Duration(scan.seconds));
    alone.push_back(SlowestMapping(host));
  }
  PrintRow({configuration.name, Fixed(gibibytes, 1), mode,
            Fixed(Median(seconds), 2), Fixed(Median(memory), 0),
            Fixed(Median(alone), 2), Fixed(Median(with_scan), 2),
            Fixed(std::ranges::max(with_scan), 2)});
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
    seconds.push_back(AskWhy(host, {"--no-dwarf", "--no-holders"}).seconds);
    with_why.push_back(SlowestMapping(host));
    std::this_thread::sleep_for(Duration(seconds.back()));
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
      "`heapsift why --no-dwarf --no-holders`, and the host's slowest mmap and "
      "munmap in milliseconds:",
      {"GiB resident", "Seconds", "Left alone", "During why", "Worst round",
       "During smaps_rollup"});
  const int most = MostMebibytes();
  for (const int mebibytes : {1 << 10, 4 << 10, 40 << 10}) {
    MeasureWhy(settings.Work(std::min(mebibytes, most)), settings.RoundsOr(7));
    if (mebibytes >= most) break;
  }
}

void CompareHolders(const Settings& settings) {
  StartTable(
      "What `--holders` adds to `heapsift why` for each GiB of 200-byte "
      "blocks, and the host's slowest mmap and munmap in milliseconds:",
      {"Host", "GiB", "Blocks", "Seconds", "MiB", "Left alone", "During why",
       "Worst round"});
  const int rounds = settings.RoundsOr(5);
  const int small = settings.Work(1 << 10);
  for (const Configuration& host : {Shim(), ShimOverJemalloc(), Replacement()})
    MeasureScan(host, small, "held", rounds);
  MeasureScan(Shim(), small, "lost", rounds);
  // The scan needs room too.
  MeasureScan(Shim(), std::min(10 * small, MostMebibytes() * 2 / 3), "held",
              rounds);
}

}  // namespace heapsift

// The pause of `heapsift attach` beside that of `heaptrack -p`, and what an
// attached process costs beside a preloaded one.

#include <algorithm>
#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/real_programs.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "tests/harness/files.h"

namespace heapsift {
namespace {

// As the host has seen it. Empty if heaptrack failed, as it now and then does.
std::optional<double> LongestTurnDuringAttach(int threads, bool by_heaptrack) {
  const test::ScratchDirectory directory;
  const test::Process host({.argv = {Dependency("benchmarks/pause_workload"),
                                     std::to_string(threads)}});
  const auto ask = [&](size_t line) {
    if (line != 0) host.Signal(SIGUSR1);
    if (!test::WaitUntil([&] { return test::Lines(host.out()).size() > line; }))
      throw std::runtime_error("the host does not answer: " + host.err());
    return std::stod(test::Lines(host.out())[line]);
  };
  ask(0);
  ask(1);
  const std::string pid = std::to_string(host.pid());
  if (!by_heaptrack) {
    test::OutputOf({.argv = {Dependency("cli/heapsift"), "attach", pid,
                             "--ledger-dir", directory.path()}});
    return ask(2);
  }
  const test::Process heaptrack({.argv = {"heaptrack", "--raw", "-p", pid},
                                 .directory = directory.path()});
  if (!test::WaitUntil([&] {
        return heaptrack.out().find("injection finished") != std::string::npos;
      }) ||
      test::ReadFile("/proc/" + pid + "/maps").find("heaptrack") ==
          std::string::npos ||
      heaptrack.err().find("abandoned") != std::string::npos)
    return std::nullopt;
  return ask(2);
}

void ComparePauses(const Settings& settings) {
  StartTable(
      "Milliseconds for which the host's slowest thread was held up:",
      {"Threads", "attach, median", "Worst", "heaptrack -p, median", "Ratio"});
  for (const int threads : {1, 4}) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (int round = 0; round < settings.RoundsOr(21); ++round) {
      ours.push_back(*LongestTurnDuringAttach(threads, /*by_heaptrack=*/false));
      if (const auto turn =
              LongestTurnDuringAttach(threads, /*by_heaptrack=*/true))
        theirs.push_back(*turn);
    }
    if (theirs.empty()) throw std::runtime_error("heaptrack never attached");
    PrintRow({std::to_string(threads), Fixed(Median(ours), 1),
              Fixed(std::ranges::max(ours), 1), Fixed(Median(theirs), 0),
              Fixed(Median(ours) / Median(theirs), 3) + "×"});
  }
}

}  // namespace

void CompareAttach(const Settings& settings) {
  ComparePauses(settings);
  const Comparison comparison = {Attached(), Shim()};
  // Each run takes a few seconds.
  Settings longer = settings;
  longer.scale = 12;
  StartTable("CPU time, user and system, with 95% intervals:",
             {"Program", "Attached ms", "Preloaded ms", "Overhead"});
  for (const RealProgram& program : ChosenPrograms(settings)) {
    // Their work is done by programs that they execute, which are not attached.
    if (program.name == "g++" || program.name == "short-processes") continue;
    const Rounds rounds = Rounds::SideBySide(
        ConfigurationsOf({comparison}), settings.RoundsOr(12),
        [&](const Configuration& configuration) {
          return Figures{
              {"ms",
               1e3 * program.run(configuration, longer).usage.cpu_seconds}};
        });
    PrintRow({program.name, Fixed(rounds.MedianOf(comparison.subject, "ms"), 0),
              Fixed(rounds.MedianOf(comparison.baseline, "ms"), 0),
              Overhead(rounds.RatioWithInterval(comparison, "ms"))});
  }
}

}  // namespace heapsift

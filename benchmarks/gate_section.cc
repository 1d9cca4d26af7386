// The time of `heapsift run --fail-on-leak`, beside valgrind's.

#include <string>
#include <vector>

#include "benchmarks/dependency.h"
#include "benchmarks/markdown.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "benchmarks/statistics.h"
#include "tests/holders/leak_checkers.h"

namespace heapsift {

void CompareGate(const Settings& settings) {
  StartTable("Milliseconds to find what a command has lost:",
             {"Command", "The gate", "valgrind", "Ratio"});
  std::vector<test::Words> commands = test::OrdinaryCommands();
  if (settings.quick) commands.resize(2);
  double all_ours = 0;
  double all_theirs = 0;
  for (const test::Words& command : commands) {
    std::vector<double> ours;
    std::vector<double> theirs;
    std::vector<double> ratios;
    for (int round = 0; round < settings.RoundsOr(3); ++round) {
      ours.push_back(SecondsOf([&] {
        test::RunGate(Dependency("cli/heapsift"), {"--fail-on-leak", "0"},
                      command);
      }));
      theirs.push_back(SecondsOf([&] { test::LostByValgrind(command); }));
      ratios.push_back(ours.back() / theirs.back());
    }
    all_ours += Median(ours);
    all_theirs += Median(theirs);
    PrintRow({command.front(), Fixed(1000 * Median(ours), 0),
              Fixed(1000 * Median(theirs), 0), Times(Median(ratios))});
  }
  PrintRow({"All of them", Fixed(1000 * all_ours, 0),
            Fixed(1000 * all_theirs, 0), Times(all_ours / all_theirs)});
}

}  // namespace heapsift

// The command line of benchmarks/compare.

#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/real_programs.h"
#include "benchmarks/sections.h"

namespace heapsift {
namespace {

int Main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Settings&)> sections = {
      {"pairs", ComparePairs},       {"everything", CompareEverything},
      {"programs", ComparePrograms}, {"instructions", CompareInstructions},
      {"scale", CompareScale},       {"startup", CompareStartup},
      {"ledger", CompareLedger},     {"fastpath", CompareFastPaths},
      {"crowd", CompareCrowd},       {"why", CompareWhy},
      {"python", ComparePython},     {"samples", CompareSamples},
      {"holders", CompareHolders},   {"gate", CompareGate},
      {"attach", CompareAttach},     {"ruby", CompareRuby}};
  std::vector<std::string> chosen = {
      "pairs",   "samples", "everything", "programs", "instructions", "scale",
      "startup", "ledger",  "fastpath",   "crowd",    "why",          "holders",
      "gate",    "python",  "ruby",       "attach"};
  std::vector<std::string> programs;
  for (const RealProgram& each : RealPrograms()) programs.push_back(each.name);
  Settings settings;
  std::vector<std::string> assignments;

  CLI::App app(
      "Measures heapsift beside other allocators and profilers. Figures are "
      "medians of interleaved runs; ratios are taken within each round.",
      "benchmarks/compare");
  app.add_option("section", chosen, "What to measure; by default, all")
      ->check(CLI::IsMember(sections));
  app.add_flag("--quick", settings.quick,
               "Only check that everything runs; the figures mean little");
  app.add_option("--rounds", settings.rounds, "Runs of each case")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--program", settings.program, "Run only this real program")
      ->check(CLI::IsMember(programs));
  app.add_option("--set", assignments,
                 "Compare each heapsift library with this variable against "
                 "itself without; may be repeated")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->check([](const std::string& text) -> std::string {
        const size_t equals = text.find('=');
        const bool valid = equals != 0 && equals != std::string::npos;
        return valid ? "" : "expected NAME=VALUE, not " + text;
      });
  app.add_option(
         "--against", settings.other_build,
         "In pairs, samples and everything, compare each heapsift library with "
         "the one of its name in this directory")
      ->check(CLI::ExistingDirectory);
  app.add_option("--gperftools-2.18", settings.new_gperftools,
                 "The libtcmalloc.so.4 of that release, as one more peer")
      ->envname("GPERFTOOLS_2_18")
      ->check(CLI::ExistingFile);
  CLI11_PARSE(app, argc, argv);
  for (const std::string& text : assignments) {
    const size_t equals = text.find('=');
    settings.variables[text.substr(0, equals)] = text.substr(equals + 1);
  }

  for (const std::string& name : chosen) {
    std::cout << "## " << name << (settings.quick ? " (quick)" : "") << "\n";
    sections.at(name)(settings);
    std::cout << std::endl;
  }
  return 0;
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  try {
    return heapsift::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "compare: " << error.what() << "\n";
    return 1;
  }
}

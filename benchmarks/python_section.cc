// What Python pays for its frames and small objects, beside its own profilers.

#include <string>
#include <vector>

#include "benchmarks/markdown.h"
#include "benchmarks/real_programs.h"
#include "benchmarks/rounds.h"
#include "benchmarks/sections.h"
#include "tests/harness/files.h"

namespace heapsift {
namespace {

constexpr char kPython[] = "/usr/bin/python3";

// Every object is small, and none is kept: the worst case for the hook.
constexpr char kChurnScript[] = R"(
import sys
kept = bytes(16 << 20)  # So that each configuration has a profile.
def work(count):
    for i in range(count):
        row = {"id": i, "name": f"user-{i}", "tags": [str(i), i * 2.5]}
work(int(sys.argv[1]) * 1500)
)";

Configuration Named(Configuration configuration, const std::string& name) {
  configuration.name = name;
  return configuration;
}

void Compare(const std::string& title, const std::string& script,
             const std::vector<Configuration>& subjects, int count,
             const Settings& settings) {
  const test::ScratchDirectory directory;
  test::WriteFile(directory.Path("script.py"), script);
  std::vector<Comparison> comparisons;
  comparisons.reserve(subjects.size());
  for (const Configuration& subject : subjects)
    comparisons.push_back({subject, OwnAllocator()});
  const Rounds rounds = Rounds::SideBySide(
      ConfigurationsOf(comparisons), settings.RoundsOr(count),
      [&](Configuration configuration) {
        configuration.environment["PYTHONHASHSEED"] = "0";
        if (configuration.wrapper.empty()) configuration.wrapper = {kPython};
        const Trial trial = RunProgram(
            configuration,
            {directory.Path("script.py"), std::to_string(settings.Work(2000))});
        return Figures{{"ms", trial.usage.cpu_seconds * 1e3}};
      });
  for (const Comparison& comparison : comparisons) {
    PrintRow({title, comparison.subject.name,
              Fixed(rounds.MedianOf(comparison.baseline, "ms"), 0),
              Overhead(rounds.RatioWithInterval(comparison, "ms"))});
  }
}

}  // namespace

void ComparePython(const Settings& settings) {
  const std::vector<Configuration> ours = {
      Named(OwnAllocator(), "control"),
      WithVariables(Shim(), settings.variables),
      Named(WithVariables(Shim(), {{"HEAPSIFT_PYTHON", "frames"}}),
            "heapsift, frames only")};
  std::vector<Configuration> peers = {{"tracemalloc, 1 frame",
                                       Role::kPeer,
                                       {},
                                       {kPython, "-X", "tracemalloc=1"}}};
  if (test::RunCommand({.argv = {kPython, "-c", "import memray"}}).ok()) {
    peers.push_back({"memray, malloc only",
                     Role::kPeer,
                     {},
                     {kPython, "-m", "memray", "run", "-q", "--aggregate"}});
    peers.push_back(
        {"memray, with small objects", Role::kPeer, {}, peers.back().wrapper});
    peers.back().wrapper.emplace_back("--trace-python-allocators");
  }
  StartTable("CPU time of Debian's Python:",
             {"Program", "Configuration", "Baseline ms", "Overhead"});
  for (const auto& [title, script] : {std::pair("requests", PythonScript()),
                                      {"only small objects", kChurnScript}}) {
    Compare(title, script, ours, 10, settings);
    Compare(title, script, peers, 1, settings);
  }
}

}  // namespace heapsift

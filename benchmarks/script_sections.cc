// What Python and Ruby pay for their frames and small objects, beside their own
// profilers.

#include <functional>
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

constexpr char kPython[] = "/usr/bin/python3";

// Every object is small, and none is kept: the worst case for the hook.
constexpr char kChurnScript[] = R"(
import sys
kept = bytes(16 << 20)  # So that each configuration leaves a ledger.
def work(count):
    for i in range(count):
        row = {"id": i, "name": f"user-{i}", "tags": [str(i), i * 2.5]}
work(int(sys.argv[1]) * 1500)
)";

// Every object is small and is kept, 60 calls deep: the worst case for pages.
constexpr char kGrowthScript[] = R"(
def descend(depth, &work) = depth.zero? ? yield : [1].each { descend(depth - 1, &work) }
descend(30) { $kept = Array.new(ARGV[0].to_i * 1000) { Object.new } }
)";

Configuration Named(Configuration configuration, const std::string& name) {
  configuration.name = name;
  return configuration;
}

void Compare(const std::string& title,
             const std::vector<Configuration>& subjects, int rounds_wanted,
             const std::function<Trial(const Configuration&)>& run) {
  std::vector<Comparison> comparisons;
  comparisons.reserve(subjects.size());
  for (const Configuration& subject : subjects)
    comparisons.push_back({subject, OwnAllocator()});
  const Rounds rounds = Rounds::SideBySide(
      ConfigurationsOf(comparisons), rounds_wanted,
      [&](const Configuration& configuration) {
        return Figures{
            {"ms", run(AtDefaults(configuration)).usage.cpu_seconds * 1e3}};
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
    const test::ScratchDirectory directory;
    test::WriteFile(directory.Path("script.py"), script);
    const auto run = [&](Configuration configuration) {
      configuration.environment["PYTHONHASHSEED"] = "0";
      if (configuration.wrapper.empty()) configuration.wrapper = {kPython};
      return RunProgram(configuration, {directory.Path("script.py"),
                                        std::to_string(settings.Work(2000))});
    };
    Compare(title, ours, settings.RoundsOr(10), run);
    Compare(title, peers, settings.RoundsOr(1), run);
  }
}

void CompareRuby(const Settings& settings) {
  const std::vector<Configuration> ours = {
      Named(OwnAllocator(), "control"),
      WithVariables(Shim(), settings.variables),
      Named(WithVariables(Shim(), {{"HEAPSIFT_RUBY", "off"}}),
            "heapsift, native frames only")};
  const Configuration peer = {
      "ObjectSpace's tracing", Role::kPeer, {{"RUBYOPT", "-robjspace/trace"}}};
  const auto serve = [&](const Configuration& configuration) {
    return RunPuma(configuration,
                   Dependency("tests/runtimes/programs/web_app.ru"),
                   settings.Work(20'000));
  };
  const auto grow = [&](const Configuration& configuration) {
    return RunProgram(configuration, {"/usr/bin/ruby", "-e", kGrowthScript,
                                      std::to_string(settings.Work(5000))});
  };
  StartTable("CPU time of Debian's Ruby:",
             {"Program", "Configuration", "Baseline ms", "Overhead"});
  Compare("Sinatra under puma", ours, settings.RoundsOr(10), serve);
  Compare("Sinatra under puma", {peer}, settings.RoundsOr(1), serve);
  Compare("only a growing heap", ours, settings.RoundsOr(10), grow);
}

}  // namespace heapsift

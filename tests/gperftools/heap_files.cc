#include "tests/gperftools/heap_files.h"

#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace heapsift::test {

std::string HostTest::Program() const {
  return Runfile("tests/gperftools/" + GetParam().program);
}

Command HostTest::Scenario(const std::string& name,
                           Environment environment) const {
  for (const std::string& library : GetParam().preloads) {
    environment["LD_PRELOAD"] +=
        (library.starts_with("libheapsift") ? Runfile("malloc_hooks/" + library)
                                            : library) +
        " ";
  }
  return {.argv = {Program(), name},
          .environment = environment,
          .directory = directory_.path()};
}

Outcome HostTest::Run(const std::string& scenario,
                      Environment environment) const {
  Outcome outcome = RunCommand(Scenario(scenario, std::move(environment)));
  if (!outcome.ok()) throw std::runtime_error(testing::PrintToString(outcome));
  return outcome;
}

std::vector<std::string> HostTest::Files(const std::string& below) const {
  std::vector<std::string> names = ListDirectory(Path(below));
  for (std::string& name : names) name = std::filesystem::path(name).filename();
  return names;
}

Profile HostTest::Read(const std::string& name) const {
  // Unlike full symbolization, this reads no debugging information.
  return ReadProfile(Path(name), {"-symbolize=fastlocal"});
}

int64_t HostTest::ReadWithPerl(const std::string& name,
                               const std::string& column,
                               const std::string& function) const {
  const std::string report =
      OutputOf({.argv = {"google-pprof", "--text", "--show_bytes", column,
                         Program(), Path(name)},
                .directory = directory_.path()});
  for (const std::string& line : Lines(report)) {
    // "FLAT FLAT% SUM% CUMULATIVE CUMULATIVE% FUNCTION"
    std::istringstream words(line);
    int64_t flat = 0;
    std::string word;
    words >> flat >> word >> word >> word >> word >> word;
    if (word == function) return flat;
  }
  return 0;
}

}  // namespace heapsift::test

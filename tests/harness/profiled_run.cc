#include "tests/harness/profiled_run.h"

#include <sstream>
#include <stdexcept>
#include <vector>

namespace heapsift::test {

std::string ShimPath() { return Runfile("malloc_hooks/libheapsift.so"); }

Environment RecordEverything(Environment environment) {
  environment["HEAPSIFT_SAMPLE_BYTES"] = "1";
  return environment;
}

Command Profiled(Command command, const std::string& directory) {
  if (!command.environment.contains("LD_PRELOAD")) {
    command.environment["LD_PRELOAD"] = ShimPath();
  }
  command.environment.emplace("HEAPSIFT_EXIT_PROFILES", "all");
  if (command.directory.empty()) command.directory = directory;
  return command;
}

Profile ReadExitProfile(const std::string& directory, pid_t pid) {
  const std::vector<std::string> paths = FindProfiles(directory, "exit", pid);
  if (paths.size() != 1) {
    throw std::runtime_error("process " + std::to_string(pid) + " wrote " +
                             std::to_string(paths.size()) + " exit profiles");
  }
  return ReadProfile(paths[0]);
}

Profile ProfiledRun::ExitProfile() const {
  if (!outcome_.ok()) {
    std::ostringstream message;
    message << "the profiled program failed: " << outcome_;
    throw std::runtime_error(message.str());
  }
  return ReadExitProfile(directory(), outcome_.pid);
}

}  // namespace heapsift::test

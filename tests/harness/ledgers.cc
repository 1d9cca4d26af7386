#include "tests/harness/ledgers.h"

#include <stdexcept>

namespace heapsift::test {

std::vector<std::string> FindLedgers(const std::string& directory, pid_t pid) {
  const std::string prefix =
      directory + "/heapsift." + (pid == 0 ? "" : std::to_string(pid) + ".");
  std::vector<std::string> paths = ListDirectory(directory);
  std::erase_if(paths, [&](const std::string& path) {
    return !path.starts_with(prefix) || !path.ends_with(".ledger");
  });
  return paths;
}

std::string LedgerOf(const std::string& directory, pid_t pid) {
  const std::vector<std::string> paths = FindLedgers(directory, pid);
  if (paths.size() != 1) {
    throw std::runtime_error("process " + std::to_string(pid) + " has " +
                             std::to_string(paths.size()) + " ledgers");
  }
  return paths[0];
}

OutsideDump::OutsideDump(const std::string& ledger) {
  OutputOf({.argv = {Runfile("cli/heapsift"), "dump", ledger, "--no-dwarf",
                     "-o", path()}});
}

}  // namespace heapsift::test

// Finds ledgers, and profiles processes from outside with the real CLI.

#ifndef TESTS_HARNESS_LEDGERS_H_
#define TESTS_HARNESS_LEDGERS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/harness/files.h"
#include "tests/harness/profile.h"

namespace heapsift::test {

// The paths of the ledgers in `directory`, of any process or of the one given.
std::vector<std::string> FindLedgers(const std::string& directory,
                                     pid_t pid = 0);

// Throws unless process `pid` has exactly one ledger.
std::string LedgerOf(const std::string& directory, pid_t pid);

// The file that `heapsift dump` writes for a pid or the path of a ledger.
class OutsideDump {
 public:
  // Throws unless the command succeeds.
  explicit OutsideDump(const std::string& ledger);
  explicit OutsideDump(pid_t pid) : OutsideDump(std::to_string(pid)) {}

  std::string path() const { return directory_.Path("dump.pb.gz"); }
  Profile Read() const { return ReadProfile(path()); }

 private:
  ScratchDirectory directory_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_LEDGERS_H_

// `heapsift dump`: writes a profile of a running, stopped or dead process.

#ifndef HEAPSIFT_CLI_COMMANDS_DUMP_H_
#define HEAPSIFT_CLI_COMMANDS_DUMP_H_

#include <optional>
#include <string>

#include "cli/service/service.h"

namespace heapsift::cli {

struct DumpOptions : TargetOptions {
  std::string output = ".";  // A file, a directory or "-".
  bool peak = false;
  std::optional<std::string> older_than;  // As typed.
  bool mappings = false;
};

// Returns the exit status.
int Dump(const DumpOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_DUMP_H_

// `heapsift ps`: lists profiled processes, live and dead.

#ifndef HEAPSIFT_CLI_COMMANDS_PS_H_
#define HEAPSIFT_CLI_COMMANDS_PS_H_

#include <string>

namespace heapsift::cli {

struct PsOptions {
  std::string ledger_dir;
};

// Returns the exit status.
int Ps(const PsOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_PS_H_

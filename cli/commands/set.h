// `heapsift set`: retunes, pauses or resumes a running process's sampling.

#ifndef HEAPSIFT_CLI_COMMANDS_SET_H_
#define HEAPSIFT_CLI_COMMANDS_SET_H_

#include <string>

namespace heapsift::cli {

struct SetOptions {
  std::string target;
  std::string sample_bytes;  // As typed.
  std::string ledger_dir;
};

// Returns the exit status.
int Set(const SetOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SET_H_

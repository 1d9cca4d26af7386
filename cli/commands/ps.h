// `heapsift ps`: lists profiled processes, live and dead.

#ifndef HEAPSIFT_CLI_COMMANDS_PS_H_
#define HEAPSIFT_CLI_COMMANDS_PS_H_

#include <string>

namespace heapsift::cli {

struct PsOptions {
  std::string ledger_dir;
  std::string name;  // Part of a program's name, or a pid with its descendants.
  std::string sort;  // A column. Empty puts the live first, by pid.
  bool only_live = false;
  bool only_dead = false;
  bool json = false;
};

// Returns the exit status.
int Ps(const PsOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_PS_H_

// The table of commands turned round, so that a page describes each flag once.

#ifndef HEAPSIFT_CLI_REFERENCE_FLAG_INDEX_H_
#define HEAPSIFT_CLI_REFERENCE_FLAG_INDEX_H_

#include <string>
#include <vector>

#include "cli/usage/commands.h"
#include "cli/usage/flag.h"

namespace heapsift::cli::reference {

std::vector<std::string> CommandsThatTake(const usage::Flag& flag);

// The flags that only this command takes, without its operands.
usage::Flags OwnFlags(const usage::Command& command);

// The flags of several commands, without those for the library's variables.
usage::Flags SharedFlags();

}  // namespace heapsift::cli::reference

#endif  // HEAPSIFT_CLI_REFERENCE_FLAG_INDEX_H_

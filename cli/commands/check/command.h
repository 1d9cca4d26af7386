// Judges the command that the user names.

#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_COMMAND_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_COMMAND_H_

#include <string>

#include "cli/commands/check/judgement.h"
#include "cli/launch/allocator.h"
#include "cli/launch/executable.h"

namespace heapsift::cli {

// `executable` is what InspectCommand says of `command`.
Judgement CheckCommand(const std::string& command, const Executable& executable,
                       Allocator allocator);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_COMMAND_H_

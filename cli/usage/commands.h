// The commands, what each takes, and how they exit.

#ifndef HEAPSIFT_CLI_USAGE_COMMANDS_H_
#define HEAPSIFT_CLI_USAGE_COMMANDS_H_

#include <span>
#include <string>
#include <vector>

#include "cli/usage/flag.h"

namespace heapsift::cli::usage {

enum class CommandId {
  kWhy,
  kAttach,
  kReport,
  kDiff,
  kRun,
  kPs,
  kDump,
  kTop,
  kServe,
  kSet,
  kCheck,
};

// Whether the command line of another program follows "--".
enum class Program { kRefused, kOptional, kRequired };

// A flag is known by its address, since commands give one name to several.
using Flags = std::vector<const Flag*>;

struct Command {
  CommandId id;
  const char* name;
  const char* summary;
  const char* details = "";
  Flags flags;           // With the operands, in their order.
  Flags exclusive = {};  // Those of `flags` of which only one may be given.
  Program program = Program::kRefused;
};

std::span<const Command> Commands();

// "heapsift diff [FLAGS] BASE NEW".
std::string Synopsis(const Command& command);

struct ExitStatusMeaning {
  const char* status;
  const char* description;
};

std::span<const ExitStatusMeaning> ExitStatuses();

}  // namespace heapsift::cli::usage

#endif  // HEAPSIFT_CLI_USAGE_COMMANDS_H_

// Reads the command line by the tables in cli/usage/, and prints --help.

#ifndef HEAPSIFT_CLI_COMMAND_LINE_H_
#define HEAPSIFT_CLI_COMMAND_LINE_H_

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/usage/commands.h"
#include "cli/usage/flag.h"

namespace heapsift::cli {

struct CommandLine {
  bool Has(const usage::Flag& flag) const { return values.contains(&flag); }
  // For a flag whose empty value is not the same as its absence.
  std::optional<std::string> Find(const usage::Flag& flag) const;
  std::string ValueOrDefault(const usage::Flag& flag) const;
  std::vector<std::string> AllValues(const usage::Flag& flag) const;

  usage::CommandId command = {};
  // As typed, and never an empty list. A switch has the value 1.
  std::map<const usage::Flag*, std::vector<std::string>> values;
  // The words after "--", also as typed.
  std::vector<std::string> program;
};

// Returns an exit status if it has printed the help, the version or an error.
std::variant<CommandLine, int> ParseCommandLine(int argc, char** argv);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMAND_LINE_H_

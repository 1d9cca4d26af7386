#include "cli/reference/flag_index.h"

#include <algorithm>
#include <set>

#include "cli/usage/variables.h"

namespace heapsift::cli::reference {

std::vector<std::string> CommandsThatTake(const usage::Flag& flag) {
  std::vector<std::string> names;
  for (const usage::Command& command : usage::Commands()) {
    if (std::ranges::count(command.flags, &flag) != 0) {
      names.emplace_back(command.name);
    }
  }
  return names;
}

usage::Flags OwnFlags(const usage::Command& command) {
  usage::Flags own = command.flags;
  std::erase_if(own, [](const usage::Flag* flag) {
    return IsOperand(*flag) || CommandsThatTake(*flag).size() > 1;
  });
  return own;
}

usage::Flags SharedFlags() {
  std::set<const usage::Flag*> seen;
  for (const usage::UserVariable& variable : usage::UserVariables()) {
    seen.insert(&variable.flag);
  }
  usage::Flags shared;
  for (const usage::Command& command : usage::Commands()) {
    for (const usage::Flag* flag : command.flags) {
      if (!IsOperand(*flag) && CommandsThatTake(*flag).size() > 1 &&
          seen.insert(flag).second) {
        shared.push_back(flag);
      }
    }
  }
  return shared;
}

}  // namespace heapsift::cli::reference

// The reference tables of the manual.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/reference/flag_index.h"
#include "cli/reference/sections.h"
#include "cli/usage/commands.h"
#include "cli/usage/flag.h"
#include "cli/usage/variables.h"

namespace heapsift::cli::reference {
namespace {

std::string Code(const std::string& text) {
  return text.empty() ? "" : absl::StrCat("`", text, "`");
}

std::string Row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) {
    absl::StrAppend(&row, " ", absl::StrReplaceAll(cell, {{"|", "\\|"}}), " |");
  }
  return row + "\n";
}

std::string Header(const std::vector<std::string>& titles) {
  const std::vector<std::string> rules(titles.size(), "---");
  return absl::StrCat(Row(titles), "|", absl::StrJoin(rules, "|"), "|\n");
}

std::string CommandTable() {
  std::string table = Header({"Command", "Meaning"});
  for (const usage::Command& command : usage::Commands()) {
    table +=
        Row({Code(absl::StrReplaceAll(Synopsis(command), {{" [FLAGS]", ""}})),
             command.summary});
  }
  return table;
}

std::string OwnFlagTable() {
  std::string table = Header({"Flag", "Meaning"});
  for (const usage::Command& command : usage::Commands()) {
    for (const usage::Flag* flag : OwnFlags(command)) {
      table += Row({Code(absl::StrCat(command.name, " ", Signature(*flag))),
                    Describe(*flag)});
    }
  }
  return table;
}

std::string SharedFlagTable() {
  std::string table = Header({"Flag", "Commands", "Meaning"});
  for (const usage::Flag* flag : SharedFlags()) {
    table +=
        Row({Code(Signature(*flag)),
             absl::StrJoin(CommandsThatTake(*flag), ", "), Describe(*flag)});
  }
  return table;
}

std::string VariableTable() {
  std::string table = Header({"Variable and flag", "Default", "Meaning"});
  for (const auto& [flag, needs_fresh_start] : usage::UserVariables()) {
    table +=
        Row({absl::StrCat(Code(flag.variable), "<br>", Code(Signature(flag)),
                          needs_fresh_start ? "†" : ""),
             Code(flag.default_value), flag.description});
  }
  return table;
}

std::string InternalVariableTable() {
  std::string table = Header({"Variable", "Meaning"});
  for (const auto& [name, description] : usage::InternalVariables()) {
    table += Row({Code(name), description});
  }
  return table;
}

std::string ExitStatusTable() {
  std::string table = Header({"Status", "Meaning"});
  for (const auto& [status, description] : usage::ExitStatuses()) {
    table += Row({status, description});
  }
  return table;
}

}  // namespace

Sections MarkdownSections() {
  return {{"commands", CommandTable()},
          {"own-flags", OwnFlagTable()},
          {"shared-flags", SharedFlagTable()},
          {"variables", VariableTable()},
          {"internal-variables", InternalVariableTable()},
          {"exit-statuses", ExitStatusTable()}};
}

}  // namespace heapsift::cli::reference

// The parts of packaging/heapsift.in.1 that come from the tables.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/reference/flag_index.h"
#include "cli/reference/sections.h"
#include "cli/usage/commands.h"
#include "cli/usage/flag.h"
#include "cli/usage/variables.h"

namespace heapsift::cli::reference {
namespace {

// One line of text, with what was in backquotes in bold.
std::string Roff(const std::string& text) {
  // The empty character keeps a leading dot from starting a request.
  std::string line = "\\&";
  bool is_bold = false;
  const std::string escaped =
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"~", "\\(ti"}});
  for (const absl::string_view piece : absl::StrSplit(escaped, '`')) {
    absl::StrAppend(&line, is_bold ? "\\fB" : "", piece, is_bold ? "\\fR" : "");
    is_bold = !is_bold;
  }
  return line + "\n";
}

std::string RoffItem(const std::string& term, const std::string& text) {
  return absl::StrCat(".TP\n", Roff("`" + term + "`"), Roff(text));
}

std::string TakenBy(const usage::Flag& flag) {
  return usage::ListInWords(CommandsThatTake(flag), "and");
}

std::string ManSynopsis() {
  std::string text;
  for (const usage::Command& command : usage::Commands()) {
    const std::string start = absl::StrCat("heapsift ", command.name);
    text += Roff(
        absl::StrCat("`", start, "`", Synopsis(command).substr(start.size())));
  }
  return text;
}

std::string ManCommand(const usage::Command& command) {
  std::string text = absl::StrCat(".SS ", command.name, "\n",
                                  Roff(command.summary), Roff(command.details));
  if (!command.exclusive.empty()) {
    std::vector<std::string> names;
    names.reserve(command.exclusive.size());
    for (const usage::Flag* flag : command.exclusive) {
      names.push_back(absl::StrCat("`", flag->names, "`"));
    }
    text +=
        Roff("Give at most one of " + usage::ListInWords(names, "and") + ".");
  }
  for (const usage::Flag* flag : command.flags) {
    if (IsOperand(*flag)) text += RoffItem(flag->names, Describe(*flag));
  }
  for (const usage::Flag* flag : OwnFlags(command)) {
    text += RoffItem(Signature(*flag), Describe(*flag));
  }
  return text;
}

}  // namespace

Sections ManPageSections() {
  Sections sections = {{"synopsis", ManSynopsis()}};
  for (const usage::Command& command : usage::Commands()) {
    sections["commands"] += ManCommand(command);
  }
  for (const usage::Flag* flag : SharedFlags()) {
    sections["shared-flags"] += RoffItem(
        Signature(*flag),
        absl::StrCat(Describe(*flag), " It is for ", TakenBy(*flag), "."));
  }
  for (const usage::UserVariable& variable : usage::UserVariables()) {
    const usage::Flag& flag = variable.flag;
    sections["variables"] += absl::StrCat(
        RoffItem(flag.variable, Describe(flag)), ".br\n",
        Roff(absl::StrCat("`", Signature(flag), "` (", TakenBy(flag), ")")));
  }
  for (const auto& [name, description] : usage::InternalVariables()) {
    sections["internal-variables"] += RoffItem(name, description);
  }
  for (const auto& [status, description] : usage::ExitStatuses()) {
    sections["exit-statuses"] += RoffItem(status, description);
  }
  return sections;
}

}  // namespace heapsift::cli::reference

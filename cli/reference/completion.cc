// The functions that packaging/completion.in.sh calls.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "cli/reference/sections.h"
#include "cli/usage/commands.h"
#include "cli/usage/flag.h"

namespace heapsift::cli::reference {
namespace {

std::string OfferWords(const std::vector<std::string>& words) {
  return absl::StrCat("_heapsift_offer -W '", absl::StrJoin(words, " "), "'");
}

// Where nothing is offered, bash completes the names of files.
std::string OfferValues(const usage::Flag& flag) {
  using enum usage::ValueKind;
  switch (flag.kind) {
    case kDirectory:
    case kExistingDirectory:
      return "_heapsift_offer_directories";
    case kTarget:
      return "_heapsift_offer_targets";
    case kAnyProcess:
      return "_heapsift_offer_pids";
    default:
      return *flag.choices == '\0' ? ":" : OfferWords(ChoicesOf(flag));
  }
}

std::string CaseArm(const std::string& pattern, const std::string& action) {
  return absl::StrCat("    ", pattern, ") ", action, " ;;\n");
}

std::string CaseFunction(const char* name, const std::string& arms) {
  return absl::Substitute("$0() {\n  case $$1 in\n$1  esac\n}\n", name, arms);
}

}  // namespace

Sections CompletionSections() {
  std::vector<std::string> commands = {"--help", "--version"};
  std::string flag_arms;
  std::string operand_arms;
  std::string value_arms;
  for (const usage::Command& command : usage::Commands()) {
    commands.emplace_back(command.name);
    std::vector<std::string> names = {"-h", "--help"};
    std::string offer_operand = ":";
    for (const usage::Flag* flag : command.flags) {
      if (IsOperand(*flag)) {
        offer_operand = OfferValues(*flag);
        continue;
      }
      for (const std::string& name : NamesOf(*flag)) {
        names.push_back(name);
        if (flag->kind == usage::ValueKind::kNone) continue;
        value_arms +=
            CaseArm(absl::StrCat(command.name, ":", name), OfferValues(*flag));
      }
    }
    flag_arms += CaseArm(command.name, OfferWords(names));
    operand_arms += CaseArm(command.name, offer_operand);
  }
  return {
      {"functions",
       absl::StrCat("_heapsift_offer_commands() {\n  ", OfferWords(commands),
                    "\n}\n", CaseFunction("_heapsift_offer_flags", flag_arms),
                    CaseFunction("_heapsift_offer_operands", operand_arms),
                    CaseFunction("_heapsift_offer_values",
                                 value_arms + CaseArm("*", "return 1")))}};
}

}  // namespace heapsift::cli::reference

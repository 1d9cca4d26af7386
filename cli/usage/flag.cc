#include "cli/usage/flag.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace heapsift::cli::usage {

bool IsOperand(const Flag& flag) { return *flag.names != '-'; }

std::vector<std::string> NamesOf(const Flag& flag) {
  return absl::StrSplit(flag.names, ',', absl::SkipEmpty());
}

std::vector<std::string> ChoicesOf(const Flag& flag) {
  return absl::StrSplit(flag.choices, '|', absl::SkipEmpty());
}

std::string Placeholder(const Flag& flag) {
  return *flag.value_name != '\0' ? flag.value_name : flag.choices;
}

std::string Signature(const Flag& flag) {
  const std::string placeholder = Placeholder(flag);
  return absl::StrCat(absl::StrJoin(NamesOf(flag), ", "),
                      placeholder.empty() ? "" : " ", placeholder);
}

std::string ListChoices(const Flag& flag) {
  return ListInWords(ChoicesOf(flag), "or");
}

std::string Describe(const Flag& flag) {
  // That a switch is off goes without saying.
  if (*flag.default_value == '\0' || flag.kind == ValueKind::kNone) {
    return flag.description;
  }
  return absl::StrCat(flag.description, " The default is `", flag.default_value,
                      "`.");
}

std::string ListInWords(std::vector<std::string> items,
                        const char* conjunction) {
  if (items.size() < 2) return absl::StrJoin(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return absl::StrCat(absl::StrJoin(items, ", "), " ", conjunction, " ", last);
}

}  // namespace heapsift::cli::usage

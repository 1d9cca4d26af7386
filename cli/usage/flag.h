// How a flag or an operand is described. The parser, --help, the man page, the
// completion and the manual's tables are all made from such descriptions.

#ifndef HEAPSIFT_CLI_USAGE_FLAG_H_
#define HEAPSIFT_CLI_USAGE_FLAG_H_

#include <string>
#include <vector>

namespace heapsift::cli::usage {

enum class ValueKind {
  kNone,  // A switch.
  kText,
  kLabel,
  kFile,
  kDirectory,
  kExistingDirectory,
  kTarget,
  kAnyProcess,
};

enum class Repeats { kLastWins, kAllCount, kRefused };

struct Flag {
  // Comma-separated, as in "-o,--output". An operand has one, in capitals.
  const char* names = "";
  ValueKind kind = ValueKind::kText;
  // Empty if `choices` stand in its place.
  const char* value_name = "";
  // Separated by |. Beside a `value_name`, they are only suggestions.
  const char* choices = "";
  // Empty if there is none, or if it depends on something else.
  const char* default_value = "";
  // Whole sentences, with literal text in backquotes.
  const char* description = "";
  // The environment variable that applies if the flag is not given.
  const char* variable = "";
  Repeats repeats = Repeats::kLastWins;
  bool is_required = false;
};

bool IsOperand(const Flag& flag);
std::vector<std::string> NamesOf(const Flag& flag);
std::vector<std::string> ChoicesOf(const Flag& flag);

// "SIZE" or "all|off". Empty for a switch or an operand.
std::string Placeholder(const Flag& flag);

// "-o, --output DIR".
std::string Signature(const Flag& flag);

// "heap, calls or allocated".
std::string ListChoices(const Flag& flag);

// The description, and then the default.
std::string Describe(const Flag& flag);

// "a, b or c", with "or" as the conjunction.
std::string ListInWords(std::vector<std::string> items,
                        const char* conjunction);

}  // namespace heapsift::cli::usage

#endif  // HEAPSIFT_CLI_USAGE_FLAG_H_

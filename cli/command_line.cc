// CLI11 is slow to compile, so only this file includes it.

#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "cli/text.h"
#include "cli/version.h"

namespace heapsift::cli {
namespace {

using usage::Command;
using usage::Flag;
using usage::ValueKind;

constexpr size_t kHelpWidth = 80;
constexpr size_t kNamesWidth = 30;

// CLI11 indents the lines of a description, but does not break them.
std::string Wrapped(const std::string& text, size_t width) {
  return absl::StrJoin(WrapWords(text, width), "\n");
}

std::string HelpFor(const Flag& flag) {
  const std::string help =
      Wrapped(usage::Describe(flag), kHelpWidth - kNamesWidth);
  return *flag.variable == '\0' ? help : help + "\n[" + flag.variable + "]";
}

// CLI11's own line of usage would leave out what follows "--".
class SynopsisFormatter : public CLI::Formatter {
 public:
  explicit SynopsisFormatter(const Command& command) : command_(command) {
    column_width(kNamesWidth);
  }

  std::string make_usage(const CLI::App* /*app*/,
                         std::string /*name*/) const override {
    return "Usage: " + usage::Synopsis(command_) + "\n";
  }

 private:
  const Command& command_;
};

CLI::Option* AddStoredOption(CLI::App& app, const Flag& flag,
                             CommandLine& line) {
  const auto store = [&flag, &line](const std::vector<std::string>& values) {
    if (!values.empty()) line.values[&flag] = values;
  };
  if (flag.kind == ValueKind::kNone) {
    return app.add_flag_callback(
        flag.names, [store] { store({"1"}); }, HelpFor(flag));
  }
  if (flag.repeats == usage::Repeats::kAllCount) {
    return app
        .add_option_function<std::vector<std::string>>(flag.names, store,
                                                       HelpFor(flag))
        ->allow_extra_args(false)
        ->take_all();
  }
  return app.add_option_function<std::string>(
      flag.names, [store](const std::string& value) { store({value}); },
      HelpFor(flag));
}

CLI::Option* AddFlag(CLI::App& app, const Flag& flag, CommandLine& line) {
  CLI::Option* option = AddStoredOption(app, flag, line);
  option->type_name(usage::Placeholder(flag))->required(flag.is_required);
  if (flag.repeats == usage::Repeats::kRefused) {
    option->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  }
  if (flag.kind == ValueKind::kExistingDirectory) {
    option->check(CLI::ExistingDirectory.description(""));
  } else if (flag.kind == ValueKind::kLabel) {
    option->check([](const std::string& label) {
      return label.find('=', 1) != std::string::npos
                 ? ""
                 : "expected KEY=VALUE, such as thread=worker-N";
    });
  }
  return option;
}

// The "--" may be left out if the program's words hold none themselves.
void TakeProgram(const Command& command, std::vector<std::string> unparsed,
                 std::vector<std::string>& program) {
  if (!unparsed.empty()) {
    const std::string& first = unparsed.front();
    if (first.starts_with('-')) {
      throw CLI::ValidationError("unknown flag " + first);
    }
    if (!program.empty()) {
      throw CLI::ValidationError("'" + first + "' must come after --");
    }
    program = std::move(unparsed);
  }
  if (command.program == usage::Program::kRefused && !program.empty()) {
    throw CLI::ValidationError("only `run` and `check` take words after --");
  }
  if (command.program == usage::Program::kRequired && program.empty()) {
    throw CLI::ValidationError("no command to profile; usage: " +
                               usage::Synopsis(command));
  }
}

void AddCommand(CLI::App& root, const Command& command, CommandLine& line) {
  CLI::App* app = root.add_subcommand(command.name, command.summary);
  app->formatter(std::make_shared<SynopsisFormatter>(command));
  app->footer(Wrapped(command.details, kHelpWidth));
  app->prefix_command(command.program != usage::Program::kRefused);
  std::vector<CLI::Option*> exclusive;
  for (const Flag* flag : command.flags) {
    CLI::Option* option = AddFlag(*app, *flag, line);
    if (std::ranges::count(command.exclusive, flag) == 0) continue;
    for (CLI::Option* other : exclusive) option->excludes(other);
    exclusive.push_back(option);
  }
  app->callback([app, &command, &line] {
    line.command = command.id;
    TakeProgram(command, app->remaining(), line.program);
  });
}

}  // namespace

std::optional<std::string> CommandLine::Find(const Flag& flag) const {
  if (!Has(flag)) return std::nullopt;
  return values.at(&flag).back();
}

std::string CommandLine::ValueOrDefault(const Flag& flag) const {
  return Find(flag).value_or(flag.default_value);
}

std::vector<std::string> CommandLine::AllValues(const Flag& flag) const {
  return Has(flag) ? values.at(&flag) : std::vector<std::string>();
}

std::variant<CommandLine, int> ParseCommandLine(int argc, char** argv) {
  char** const end = argv + argc;
  // CLI11 never sees what follows, so that stays as typed.
  char** const separator = std::find(argv, end, std::string_view("--"));
  CommandLine line;
  if (separator != end) line.program.assign(separator + 1, end);

  CLI::App app("A sampling heap profiler for Linux services.", "heapsift");
  app.option_defaults()->take_last();
  app.set_version_flag("--version", std::string("heapsift ") + kVersion);
  app.require_subcommand(0, 1);
  for (const Command& command : usage::Commands()) {
    AddCommand(app, command, line);
  }
  try {
    app.parse(static_cast<int>(separator - argv), argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("a subcommand");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const bool is_unknown = app.get_subcommands().empty() &&
                            separator > argv + 1 && *argv[1] != '-';
    PrintMessage((is_unknown ? "no such command: " + ShellQuote(argv[1])
                             : std::string(error.what())) +
                 " (see --help)");
    return kUsageError;
  }
  return line;
}

}  // namespace heapsift::cli

// The command line. CLI11 is slow to compile, so only this file includes it;
// each subcommand takes a plain struct of options.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/run.h"
#include "cli/text.h"
#include "cli/variable_flags.h"

namespace heapsift::cli {
namespace {

// What the subcommands share with main.
struct Invocation {
  // The words after "--". CLI11 never sees them, so they stay as typed.
  std::vector<std::string> command;
  int status = 0;
};

// The "--" may be left out if the command holds none itself.
std::vector<std::string> TakeCommand(const CLI::App& app,
                                     const Invocation& invocation) {
  std::vector<std::string> unparsed = app.remaining();
  if (unparsed.empty()) return invocation.command;
  const std::string& first = unparsed.front();
  if (first.starts_with('-')) {
    throw CLI::ValidationError("unknown flag " + first);
  }
  if (!invocation.command.empty()) {
    throw CLI::ValidationError("'" + first + "' must come after --");
  }
  return unparsed;
}

void AddVariableFlag(CLI::App& app, const VariableFlag& flag,
                     RunOptions& options) {
  const auto set = [&flag, &options](const std::string& value) {
    options.settings.push_back({&flag, value});
  };
  const std::string help = std::string(flag.help) + "\n[" + flag.variable + "]";
  if (flag.value_name == nullptr) {
    app.add_flag_callback(
        flag.names, [set] { set("1"); }, help);
  } else {
    app.add_option_function<std::string>(flag.names, set, help)
        ->type_name(flag.value_name);
  }
}

void AddRun(CLI::App& app, Invocation& invocation) {
  CLI::App* run = app.add_subcommand(
      "run", "Profile a command: heapsift run [OPTIONS] -- COMMAND...");
  run->prefix_command();
  run->footer(
      "Flags win over the variables in brackets. The exit status is the "
      "command's.");
  const auto options = std::make_shared<RunOptions>();
  run->add_option(
         "--allocator", options->allocator,
         "system (the command's own; the default), tcmalloc or jemalloc")
      ->type_name("NAME");
  for (const VariableFlag& flag : kVariableFlags) {
    AddVariableFlag(*run, flag, *options);
  }
  run->add_option("--pprof", options->pprof,
                  "The pprof program that the summary names")
      ->type_name("PATH");
  run->callback([run, options, &invocation] {
    options->command = TakeCommand(*run, invocation);
    if (options->command.empty()) {
      throw CLI::ValidationError(
          "no command to profile; usage: heapsift run [OPTIONS] -- COMMAND...");
    }
    invocation.status = Run(*options);
  });
}

int Main(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  Invocation invocation;
  if (separator != end) invocation.command.assign(separator + 1, end);

  CLI::App app("A sampling heap profiler for Linux services.", "heapsift");
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  AddRun(app, invocation);
  try {
    app.parse(static_cast<int>(separator - argv), argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("a subcommand");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    PrintMessage(std::string(error.what()) + " (see --help)");
    return kUsageError;
  }
  return invocation.status;
}

}  // namespace
}  // namespace heapsift::cli

int main(int argc, char** argv) {
  try {
    return heapsift::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    heapsift::cli::PrintMessage(error.what());
    return 1;
  }
}

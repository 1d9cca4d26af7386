// The command line. CLI11 is slow to compile, so only this file includes it;
// each subcommand takes a plain struct of options.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/check/check.h"
#include "cli/commands/attach.h"
#include "cli/commands/commands.h"
#include "cli/commands/run.h"
#include "cli/serve/serve.h"
#include "cli/text.h"
#include "cli/version.h"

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
                     LaunchOptions& options) {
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

// Adds a subcommand that takes a command, and flags on how to profile it.
CLI::App* AddLaunchCommand(CLI::App& app, const char* name, const char* help,
                           LaunchOptions& options) {
  CLI::App* command = app.add_subcommand(name, help);
  command->prefix_command();
  command
      ->add_option(
          "--allocator", options.allocator,
          "system (the command's own; the default), tcmalloc or jemalloc")
      ->type_name("NAME");
  for (const VariableFlag& flag : kVariableFlags) {
    AddVariableFlag(*command, flag, options);
  }
  return command;
}

void AddJson(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print JSON, for scripts");
}

// For a flag whose empty value is not the same as its absence.
CLI::Option* AddOptional(CLI::App& command, const char* name,
                         std::optional<std::string>& value,
                         const char* value_name, const char* help) {
  return command
      .add_option_function<std::string>(
          name, [&value](const std::string& text) { value = text; }, help)
      ->type_name(value_name);
}

void AddCheck(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App* check = AddLaunchCommand(
      app, "check",
      "Say whether profiling will work: heapsift check [OPTIONS] [-- COMMAND]",
      *options);
  AddJson(*check, options->json);
  check->footer(
      "The command is inspected, not run. The exit status is 0 if profiling "
      "will work.");
  check->callback([check, options, &invocation] {
    options->command = TakeCommand(*check, invocation);
    invocation.status = Check(*options);
  });
}

void AddRun(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App* run = AddLaunchCommand(
      app, "run", "Profile a command: heapsift run [OPTIONS] -- COMMAND...",
      *options);
  run->footer(
      "Flags win over the variables in brackets. The exit status is the "
      "command's, or 23 if it succeeds but passes a limit.");
  AddOptional(
      *run, "--fail-on-leak", options->gate.fail_on_leak, "SIZE",
      "Fail if a process has lost more than this at its exit; 0 allows none");
  AddOptional(*run, "--fail-on-in-use", options->gate.fail_on_in_use, "SIZE",
              "Fail if a process leaves more than this unfreed, lost or not");
  AddOptional(*run, "--fail-on-peak", options->gate.fail_on_peak, "SIZE",
              "Fail if a process's heap ever holds more than this");
  AddOptional(*run, "--suppressions", options->gate.suppressions, "FILE",
              "What those three ignore, as LeakSanitizer's leak: lines");
  AddOptional(*run, "--json", options->json, "FILE",
              "Also write the result there, for scripts");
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

void AddAttach(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<AttachOptions>();
  CLI::App* attach = app.add_subcommand(
      "attach", "Start profiling a process that is already running");
  attach
      ->add_option("TARGET", options->target,
                   "A process id or a program's name")
      ->type_name("")
      ->required();
  for (const VariableFlag& flag : kVariableFlags) {
    if (!flag.needs_fresh_start) AddVariableFlag(*attach, flag, *options);
  }
  attach->footer(
      "It stops one thread for a moment, and refuses if it finds no safe one. "
      "Directories are as the process sees them, and it writes profiles only "
      "if --output or another flag asks for them. The exit status is 0 if the "
      "process is now profiled.");
  attach->callback([options, &invocation] {
    if (!invocation.command.empty()) {
      throw CLI::ValidationError("only `run` and `check` take words after --");
    }
    invocation.status = Attach(*options);
  });
}

// Adds a subcommand that reads ledgers, and that `action` carries out.
template <typename Options>
std::pair<CLI::App*, Options*> AddLedgerCommand(CLI::App& app,
                                                Invocation& invocation,
                                                const char* name,
                                                const char* help,
                                                int (*action)(const Options&)) {
  CLI::App* command = app.add_subcommand(name, help);
  const auto options = std::make_shared<Options>();
  command
      ->add_option(
          "--ledger-dir", options->ledger_dir,
          "Where dead processes' ledgers are (/dev/shm)\n[HEAPSIFT_LEDGER_DIR]")
      ->type_name("DIR");
  command->callback([options, action, &invocation] {
    if (!invocation.command.empty()) {
      throw CLI::ValidationError("only `run` and `check` take words after --");
    }
    invocation.status = action(*options);
  });
  return {command, options.get()};
}

CLI::Option* AddTarget(CLI::App& command, std::string& target) {
  return command
      .add_option("TARGET", target,
                  "A process id, a program's name, or the path of a ledger")
      ->type_name("");
}

void AddService(CLI::App& command, ReadOptions& options,
                const char* name = "TARGET") {
  command
      .add_option(
          name, options.target,
          "A process id, a program's name, or the path of a ledger or a "
          "profile")
      ->type_name("")
      ->required();
  command.add_flag("--tree", options.tree,
                   "Take it and its descendants as one service");
  command
      .add_option("--label", options.labels,
                  "Only the sites with this label; it may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->take_all()
      ->check([](const std::string& label) {
        return label.find('=', 1) != std::string::npos
                   ? ""
                   : "expected KEY=VALUE, such as thread=worker-N";
      });
  command.add_flag(
      "--no-dwarf", options.no_dwarf,
      "Leave out files, lines and inlined frames, which is faster");
  command
      .add_option("--sysroot", options.search.sysroot,
                  "Also look here for binaries and debug files")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
  command.add_flag("--debuginfod", options.search.debuginfod,
                   "Fetch missing debug files from DEBUGINFOD_URLS");
}

void AddByLabel(CLI::App& command, ReadOptions& options) {
  command
      .add_option("--by", options.by_label,
                  "Divide the sites by a label, such as thread")
      ->type_name("KEY")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

CLI::Option* AddHolderFlag(CLI::App& command, ReadOptions& options,
                           const std::string& name, HolderSearch search,
                           const std::string& help) {
  return command.add_flag_callback(
      name, [&options, search] { options.holders = search; }, help);
}

void AddHolderFlags(CLI::App& command, ReadOptions& options) {
  CLI::Option* always =
      AddHolderFlag(command, options, "--holders", HolderSearch::kAlways,
                    "Find who holds the blocks, however long that takes");
  AddHolderFlag(command, options, "--no-holders", HolderSearch::kNever,
                "Do not scan the process's memory for holders")
      ->excludes(always);
}

void AddWhy(CLI::App& app, Invocation& invocation) {
  const auto [why, options] =
      AddLedgerCommand(app, invocation, "why",
                       "Say where a process's memory is, and what to do", Why);
  AddService(*why, *options);
  AddJson(*why, options->json);
  AddByLabel(*why, *options);
  AddHolderFlags(*why, *options);
}

void AddPs(CLI::App& app, Invocation& invocation) {
  const auto [ps, options] = AddLedgerCommand(
      app, invocation, "ps", "List profiled processes, live and dead", Ps);
  ps->add_option(
        "NAME", options->name,
        "Part of a program's name, or a pid to show with its descendants")
      ->type_name("");
  ps->add_option("--sort", options->sort,
                 "heap, peak, rss, pid, ppid, program or started")
      ->type_name("COLUMN");
  CLI::Option* live =
      ps->add_flag("--live", options->only_live, "Only running processes");
  ps->add_flag("--dead", options->only_dead, "Only dead processes")
      ->excludes(live);
  AddJson(*ps, options->json);
}

void AddDump(CLI::App& app, Invocation& invocation) {
  const auto [dump, options] = AddLedgerCommand(
      app, invocation, "dump",
      "Write a profile of a running, stopped or dead process", Dump);
  AddService(*dump, *options);
  dump->add_option("-o,--output", options->output,
                   "A file, a directory (the current one), or - for stdout")
      ->type_name("FILE");
  CLI::Option* peak =
      dump->add_flag("--peak", options->peak, "Show the heap at its peak");
  CLI::Option* mappings =
      dump->add_flag("--mappings", options->mappings,
                     "Show mappings and thread stacks instead of the heap")
          ->excludes(peak);
  CLI::Option* holders =
      AddHolderFlag(*dump, *options, "--holders", HolderSearch::kAlways,
                    "Show the paths from roots in place of the stacks of calls")
          ->excludes(peak, mappings);
  AddOptional(*dump, "--older-than", options->older_than, "TIME",
              "Count as in use only blocks at least this old, such as 10m")
      ->excludes(peak, mappings, holders);
}

void AddTop(CLI::App& app, Invocation& invocation) {
  const auto [top, options] = AddLedgerCommand(
      app, invocation, "top",
      "Show a process's largest, fastest-growing or busiest sites", Top);
  AddService(*top, *options);
  top->add_option("--sort", options->sort,
                  "heap (what is in use; the default), calls or allocated")
      ->type_name("ORDER");
  top->add_option(
         "--interval", options->interval,
         "Time between refreshes, or to count calls for in a pipe (2s)")
      ->type_name("TIME");
  top->add_option("-n,--sites", options->sites,
                  "Sites in each list (what fits the terminal, or 10)")
      ->type_name("N");
  AddJson(*top, options->json);
  AddByLabel(*top, *options);
}

void AddReport(CLI::App& app, Invocation& invocation) {
  const auto [report, options] = AddLedgerCommand(
      app, invocation, "report",
      "Write a web page with the verdicts, a timeline and a flame graph",
      Report);
  AddService(*report, *options);
  AddOptional(*report, "-o,--output", options->output, "FILE",
              "A file (PROGRAM.PID.html), or - for stdout");
  AddOptional(*report, "--base,--diff-base", options->base, "BASE",
              "A profile or any other target to compare with");
  AddByLabel(*report, *options);
  AddHolderFlags(*report, *options);
}

void AddDiff(CLI::App& app, Invocation& invocation) {
  const auto [diff, options] = AddLedgerCommand(
      app, invocation, "diff",
      "Say how the heap changed between two targets, by line", Diff);
  diff->add_option("BASE", options->base,
                   "The earlier target, of any kind that NEW may be")
      ->type_name("")
      ->required();
  AddService(*diff, *options, "NEW");
  AddOptional(
      *diff, "--fail-over", options->fail_over, "SIZE",
      "Exit with 23 if the heap grew by more than this, beyond its error");
  AddJson(*diff, options->json);
  AddByLabel(*diff, *options);
}

void AddServe(CLI::App& app, Invocation& invocation) {
  const auto [serve, options] = AddLedgerCommand(
      app, invocation, "serve",
      "Serve /debug/pprof and /metrics for one process, or for all by ?pid=",
      Serve);
  AddTarget(*serve, options->target);
  serve
      ->add_option("--listen", options->listen,
                   "The address (127.0.0.1:6060); port 0 picks a free one")
      ->type_name("HOST:PORT");
}

void AddSet(CLI::App& app, Invocation& invocation) {
  const auto [set, options] = AddLedgerCommand(
      app, invocation, "set",
      "Retune, pause or resume a running process's sampling", Set);
  AddTarget(*set, options->target)->required();
  set->add_option("--sample-bytes", options->sample_bytes,
                  "Mean bytes between samples; 1 records everything, 0 pauses")
      ->type_name("SIZE")
      ->required();
}

int Main(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  Invocation invocation;
  if (separator != end) invocation.command.assign(separator + 1, end);

  CLI::App app("A sampling heap profiler for Linux services.", "heapsift");
  app.option_defaults()->take_last();
  app.set_version_flag("--version", std::string("heapsift ") + kVersion);
  app.require_subcommand(0, 1);
  AddWhy(app, invocation);
  AddAttach(app, invocation);
  AddReport(app, invocation);
  AddDiff(app, invocation);
  AddRun(app, invocation);
  AddPs(app, invocation);
  AddDump(app, invocation);
  AddTop(app, invocation);
  AddServe(app, invocation);
  AddSet(app, invocation);
  AddCheck(app, invocation);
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
  return invocation.status;
}

}  // namespace
}  // namespace heapsift::cli

int main(int argc, char** argv) {
  try {
    return heapsift::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    heapsift::cli::PrintMessage(error.what());
    return heapsift::cli::kFailure;
  }
}

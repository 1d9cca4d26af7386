// After a change, run scripts/update-docs.

#include "cli/usage/commands.h"

#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "cli/usage/flags.h"
#include "cli/usage/variables.h"

namespace heapsift::cli::usage {
namespace {

Flags Join(std::initializer_list<Flags> parts) {
  Flags flags;
  for (const Flags& part : parts) {
    flags.insert(flags.end(), part.begin(), part.end());
  }
  return flags;
}

std::vector<Command> MakeCommands() {
  const Flags reading = {&kTree,    &kLabel,      &kNoDwarf,
                         &kSysroot, &kDebuginfod, &kDeadLedgerDir};
  const Flags holders = {&kHolders, &kNoHolders};
  const Flags views = {&kPeak, &kOlderThan, &kDumpMappings, &kDumpHolders};
  Flags launching = {&kAllocator};
  Flags attaching;
  for (const UserVariable& variable : UserVariables()) {
    launching.push_back(&variable.flag);
    if (!variable.needs_fresh_start) attaching.push_back(&variable.flag);
  }
  return {
      {.id = CommandId::kWhy,
       .name = "why",
       .summary = "Says where the memory is, and what to do.",
       .details = "It divides the resident memory into its parts, lists the "
                  "sites under the large ones, and says what is growing. A "
                  "process that is not profiled gets the same without sites.",
       .flags = Join({{&kTarget}, reading, {&kBy}, holders, {&kJson}}),
       .exclusive = holders},
      {.id = CommandId::kAttach,
       .name = "attach",
       .summary = "Starts profiling a running process.",
       .details =
           "It stops one thread for a moment, and refuses if it finds no safe "
           "one. It cannot be undone, and the manual says what risk remains. "
           "Directories are as the process sees them, and it writes profiles "
           "only if `--output` or another flag asks for them. The exit status "
           "is 0 if the process is now profiled.",
       .flags = Join({{&kAttachTarget}, attaching})},
      {.id = CommandId::kReport,
       .name = "report",
       .summary = "Writes a web page with charts.",
       .details =
           "The page has the verdicts of `why`, a timeline and a flame graph.",
       .flags = Join({{&kTarget, &kReportOutput, &kReportBase},
                      reading,
                      {&kBy},
                      holders}),
       .exclusive = holders},
      {.id = CommandId::kDiff,
       .name = "diff",
       .summary = "Says how the heap changed, by line.",
       .details = "The targets may be of different builds. Only changes that "
                  "exceed their sampling noise are listed. The exit status is "
                  "23 if the growth exceeds `--fail-over`.",
       .flags = Join(
           {{&kDiffBase, &kDiffNew, &kFailOver}, reading, {&kBy, &kJson}})},
      {.id = CommandId::kRun,
       .name = "run",
       .summary = "Profiles a command.",
       .details =
           "It then prints the top sites and the files written. If the library "
           "would keep the command from starting, it says why and runs the "
           "command without it. With a limit, every allocation is recorded "
           "unless you set an interval. The exit status is the command's, or "
           "23 if that succeeds but exceeds a limit.",
       .flags = Join({launching,
                      {&kFailOnLeak, &kFailOnInUse, &kFailOnPeak,
                       &kSuppressions, &kRunJson, &kPprof}}),
       .program = Program::kRequired},
      {.id = CommandId::kPs,
       .name = "ps",
       .summary = "Lists profiled processes, live and dead.",
       .details = "It also says how the dead ones ended.",
       .flags = {&kPsName, &kPsSort, &kLive, &kDead, &kDeadLedgerDir, &kJson},
       .exclusive = {&kLive, &kDead}},
      {.id = CommandId::kDump,
       .name = "dump",
       .summary = "Writes a profile for pprof.",
       .details =
           "The process may be busy, idle, stopped or dead. Given a profile "
           "and `-o`, it copies the profile and makes Rust's names readable.",
       .flags = Join({{&kTarget, &kDumpOutput}, views, reading}),
       .exclusive = views},
      {.id = CommandId::kTop,
       .name = "top",
       .summary = "Shows the largest, growing or busiest sites.",
       .details = "On a terminal, it refreshes until you press q.",
       .flags = Join({{&kTarget, &kTopSort, &kInterval, &kSites},
                      reading,
                      {&kBy, &kJson}})},
      {.id = CommandId::kServe,
       .name = "serve",
       .summary = "Serves `/debug/pprof` and `/metrics`.",
       .details = "Without a target, it serves every profiled process, by "
                  "`?pid=`. There is no authentication.",
       .flags = {&kServeTarget, &kListen, &kDeadLedgerDir}},
      {.id = CommandId::kSet,
       .name = "set",
       .summary = "Changes, pauses or resumes sampling.",
       .details = "Each thread follows within its next 16 MiB of allocation.",
       .flags = {&kSetTarget, &kSetSampleBytes, &kDeadLedgerDir}},
      {.id = CommandId::kCheck,
       .name = "check",
       .summary = "Says whether profiling will work.",
       .details = "The command is inspected but not run. A test program runs "
                  "in its place, under the same loader and C library. The exit "
                  "status is 0 if profiling will work.",
       .flags = Join({launching, {&kJson}}),
       .program = Program::kOptional},
  };
}

constexpr ExitStatusMeaning kExitStatuses[] = {
    {"0, 1",
     "It succeeded, or failed. `run` returns its command's status instead."},
    {"2", "The command line is wrong."},
    {"23",
     "A limit of `diff`, or of a `run` that otherwise succeeded, was "
     "exceeded."},
    {"125",
     "`run` could not set up profiling, or a limit could not be judged."},
    {"126, 127, 128+N",
     "The command of `run` could not be executed, was not found, or died of "
     "signal N."},
};

}  // namespace

std::span<const Command> Commands() {
  static const auto& commands = *new std::vector<Command>(MakeCommands());
  return commands;
}

std::string Synopsis(const Command& command) {
  std::string text = absl::StrCat("heapsift ", command.name, " [FLAGS]");
  for (const Flag* flag : command.flags) {
    if (flag->is_required) {
      absl::StrAppend(&text, " ", Signature(*flag));
    } else if (IsOperand(*flag)) {
      absl::StrAppend(&text, " [", flag->names, "]");
    }
  }
  if (command.program == Program::kOptional) text += " [-- COMMAND]";
  if (command.program == Program::kRequired) text += " -- COMMAND...";
  return text;
}

std::span<const ExitStatusMeaning> ExitStatuses() { return kExitStatuses; }

}  // namespace heapsift::cli::usage

// The operands, and the flags that are not for the library. commands.cc says
// which commands take each. After a change, run scripts/update-docs.

#ifndef HEAPSIFT_CLI_USAGE_FLAGS_H_
#define HEAPSIFT_CLI_USAGE_FLAGS_H_

#include "cli/usage/flag.h"

namespace heapsift::cli::usage {

constexpr Flag Switch(const char* names, const char* description) {
  return {.names = names, .kind = ValueKind::kNone, .description = description};
}

constexpr Flag Required(Flag flag) {
  flag.is_required = true;
  return flag;
}

// Operands.

inline constexpr Flag kTarget = Required(
    {.names = "TARGET",
     .kind = ValueKind::kTarget,
     .description =
         "A pid, a program's name, or the path of a ledger or a profile."});
inline constexpr Flag kServeTarget = {
    .names = "TARGET",
    .kind = ValueKind::kTarget,
    .description = "A pid, a program's name, or the path of a ledger."};
inline constexpr Flag kSetTarget = Required(kServeTarget);
inline constexpr Flag kAttachTarget =
    Required({.names = "TARGET",
              .kind = ValueKind::kAnyProcess,
              .description = "A pid or a program's name."});
inline constexpr Flag kDiffBase = Required(
    {.names = "BASE",
     .kind = ValueKind::kTarget,
     .description = "The earlier target, of any kind that NEW may be."});
inline constexpr Flag kDiffNew = Required({.names = "NEW",
                                           .kind = ValueKind::kTarget,
                                           .description = kTarget.description});
inline constexpr Flag kPsName = {
    .names = "NAME",
    .kind = ValueKind::kTarget,
    .description =
        "Part of a program's name, or a pid to list with its descendants."};

// Flags of several commands.

inline constexpr Flag kTree =
    Switch("--tree", "Treats the target and its descendants as one service.");
inline constexpr Flag kLabel = {
    .names = "--label",
    .kind = ValueKind::kLabel,
    .value_name = "KEY=VALUE",
    .description = "Keeps only the sites with this label. You may repeat it.",
    .repeats = Repeats::kAllCount};
inline constexpr Flag kBy = {
    .names = "--by",
    .value_name = "KEY",
    .choices = "thread",
    .description = "Divides the sites by a label, such as `thread`.",
    .repeats = Repeats::kRefused};
inline constexpr Flag kHolders =
    Switch("--holders", "Scans for holders, however long that takes.");
inline constexpr Flag kNoHolders =
    Switch("--no-holders", "Never scans for holders.");
inline constexpr Flag kNoDwarf = Switch("--no-dwarf",
                                        "Saves time by omitting files, lines, "
                                        "inlined frames and holders' members.");
inline constexpr Flag kSysroot = {
    .names = "--sysroot",
    .kind = ValueKind::kExistingDirectory,
    .value_name = "DIR",
    .description = "Also looks here for binaries and debug files."};
inline constexpr Flag kDebuginfod =
    Switch("--debuginfod",
           "Fetches missing debug files and dwz supplements from "
           "`DEBUGINFOD_URLS`. Otherwise nothing is fetched.");
inline constexpr Flag kDeadLedgerDir = {
    .names = "--ledger-dir",
    .kind = ValueKind::kDirectory,
    .value_name = "DIR",
    .description = "Looks here for the ledgers of dead processes.",
    .variable = "HEAPSIFT_LEDGER_DIR"};
inline constexpr Flag kJson = Switch("--json", "Prints JSON, for scripts.");
inline constexpr Flag kAllocator = {
    .names = "--allocator",
    .choices = "system|tcmalloc|jemalloc",
    .default_value = "system",
    .description = "Keeps the command's own allocator, or replaces it."};

// Flags of one command.

inline constexpr Flag kReportOutput = {
    .names = "-o,--output",
    .kind = ValueKind::kFile,
    .value_name = "FILE",
    .description =
        "Writes to this file or directory (`-` is stdout), in place of "
        "`PROGRAM.PID.html`."};
inline constexpr Flag kReportBase = {
    .names = "--base,--diff-base",
    .kind = ValueKind::kFile,
    .value_name = "BASE",
    .description = "Shows what changed since this target."};

inline constexpr Flag kFailOver = {
    .names = "--fail-over",
    .value_name = "SIZE",
    .description = "Fails if the heap grew by more, beyond its error."};

inline constexpr Flag kFailOnLeak = {
    .names = "--fail-on-leak",
    .value_name = "SIZE",
    .description = "Fails if a process has lost more at its exit."};
inline constexpr Flag kFailOnInUse = {
    .names = "--fail-on-in-use",
    .value_name = "SIZE",
    .description = "Fails if a process leaves more unfreed, lost or not."};
inline constexpr Flag kFailOnPeak = {
    .names = "--fail-on-peak",
    .value_name = "SIZE",
    .description = "Fails if a process's heap ever holds more."};
inline constexpr Flag kSuppressions = {
    .names = "--suppressions",
    .kind = ValueKind::kFile,
    .value_name = "FILE",
    .description =
        "Lists what the limits ignore, as LeakSanitizer's `leak:` lines."};
inline constexpr Flag kRunJson = {
    .names = "--json",
    .kind = ValueKind::kFile,
    .value_name = "FILE",
    .description = "Also writes the result here, for scripts."};
inline constexpr Flag kPprof = {
    .names = "--pprof",
    .kind = ValueKind::kFile,
    .value_name = "PATH",
    .default_value = "pprof",
    .description = "Sets the pprof that the summary names."};

inline constexpr Flag kPsSort = {
    .names = "--sort",
    .choices = "heap|peak|rss|pid|ppid|program|started",
    .description = "Sorts by this column."};
inline constexpr Flag kLive = Switch("--live", "Lists only live processes.");
inline constexpr Flag kDead = Switch("--dead", "Lists only dead processes.");

inline constexpr Flag kDumpOutput = {
    .names = "-o,--output",
    .kind = ValueKind::kFile,
    .value_name = "FILE",
    .default_value = ".",
    .description =
        "Writes to this file or directory. `-` is stdout, unless that is a "
        "terminal."};
inline constexpr Flag kPeak =
    Switch("--peak",
           "Shows the heap and RSS at the heap's peak. With `--tree`, it sums "
           "each process's own peak, without RSS.");
inline constexpr Flag kOlderThan = {
    .names = "--older-than",
    .value_name = "TIME",
    .description = "Counts as in use only blocks at least this old."};
inline constexpr Flag kDumpMappings =
    Switch("--mappings", "Shows mappings and threads instead of the heap.");
inline constexpr Flag kDumpHolders = Switch(
    "--holders", "Shows the paths that hold the blocks instead of stacks.");

inline constexpr Flag kTopSort = {
    .names = "--sort",
    .choices = "heap|calls|allocated",
    .default_value = "heap",
    .description = "Ranks by bytes in use, or by calls or bytes a second."};
inline constexpr Flag kInterval = {
    .names = "--interval",
    .value_name = "TIME",
    .default_value = "2s",
    .description =
        "Refreshes this often, or in a pipe counts calls this long."};
inline constexpr Flag kSites = {
    .names = "-n,--sites",
    .value_name = "N",
    .description = "Lists this many sites, instead of a screenful or 10."};

inline constexpr Flag kListen = {
    .names = "--listen",
    .value_name = "HOST:PORT",
    .default_value = "127.0.0.1:6060",
    .description = "Listens here. Port 0 picks a free one."};

inline constexpr Flag kSetSampleBytes = Required(
    {.names = "--sample-bytes",
     .value_name = "SIZE",
     .description = "Sets the interval. 1 records everything, and 0 pauses."});

}  // namespace heapsift::cli::usage

#endif  // HEAPSIFT_CLI_USAGE_FLAGS_H_

// Turns the command line into the options of one command, and runs that.

#include <exception>
#include <variant>

#include "cli/check/check.h"
#include "cli/command_line.h"
#include "cli/commands/attach.h"
#include "cli/commands/commands.h"
#include "cli/commands/run.h"
#include "cli/serve/serve.h"
#include "cli/text.h"
#include "cli/usage/commands.h"
#include "cli/usage/flags.h"
#include "cli/usage/variables.h"

namespace heapsift::cli {
namespace {

template <typename Options>
Options ForLaunch(const CommandLine& line) {
  Options options;
  for (const usage::UserVariable& variable : usage::UserVariables()) {
    if (const auto value = line.Find(variable.flag)) {
      options.settings.push_back({&variable.flag, *value});
    }
  }
  options.allocator = line.ValueOrDefault(usage::kAllocator);
  options.command = line.program;
  return options;
}

template <typename Options>
Options ForReading(const CommandLine& line,
                   const usage::Flag& target = usage::kTarget) {
  Options options;
  options.target = line.ValueOrDefault(target);
  options.tree = line.Has(usage::kTree);
  options.ledger_dir = line.ValueOrDefault(usage::kDeadLedgerDir);
  options.no_dwarf = line.Has(usage::kNoDwarf);
  options.search.sysroot = line.ValueOrDefault(usage::kSysroot);
  options.search.debuginfod = line.Has(usage::kDebuginfod);
  options.labels = line.AllValues(usage::kLabel);
  options.by_label = line.ValueOrDefault(usage::kBy);
  if (line.Has(usage::kHolders)) options.holders = HolderSearch::kAlways;
  if (line.Has(usage::kNoHolders)) options.holders = HolderSearch::kNever;
  return options;
}

WhyOptions ForWhy(const CommandLine& line) {
  auto options = ForReading<WhyOptions>(line);
  options.json = line.Has(usage::kJson);
  return options;
}

AttachOptions ForAttach(const CommandLine& line) {
  auto options = ForLaunch<AttachOptions>(line);
  options.target = line.ValueOrDefault(usage::kAttachTarget);
  return options;
}

ReportOptions ForReport(const CommandLine& line) {
  auto options = ForReading<ReportOptions>(line);
  options.output = line.Find(usage::kReportOutput);
  options.base = line.Find(usage::kReportBase);
  return options;
}

DiffOptions ForDiff(const CommandLine& line) {
  auto options = ForReading<DiffOptions>(line, usage::kDiffNew);
  options.base = line.ValueOrDefault(usage::kDiffBase);
  options.fail_over = line.Find(usage::kFailOver);
  options.json = line.Has(usage::kJson);
  return options;
}

RunOptions ForRun(const CommandLine& line) {
  auto options = ForLaunch<RunOptions>(line);
  options.gate = {.fail_on_leak = line.Find(usage::kFailOnLeak),
                  .fail_on_in_use = line.Find(usage::kFailOnInUse),
                  .fail_on_peak = line.Find(usage::kFailOnPeak),
                  .suppressions = line.Find(usage::kSuppressions)};
  options.json = line.Find(usage::kRunJson);
  options.pprof = line.ValueOrDefault(usage::kPprof);
  return options;
}

PsOptions ForPs(const CommandLine& line) {
  return {.ledger_dir = line.ValueOrDefault(usage::kDeadLedgerDir),
          .name = line.ValueOrDefault(usage::kPsName),
          .sort = line.ValueOrDefault(usage::kPsSort),
          .only_live = line.Has(usage::kLive),
          .only_dead = line.Has(usage::kDead),
          .json = line.Has(usage::kJson)};
}

DumpOptions ForDump(const CommandLine& line) {
  auto options = ForReading<DumpOptions>(line);
  options.output = line.ValueOrDefault(usage::kDumpOutput);
  options.peak = line.Has(usage::kPeak);
  options.older_than = line.Find(usage::kOlderThan);
  options.mappings = line.Has(usage::kDumpMappings);
  if (line.Has(usage::kDumpHolders)) options.holders = HolderSearch::kAlways;
  return options;
}

TopOptions ForTop(const CommandLine& line) {
  auto options = ForReading<TopOptions>(line);
  options.sort = line.ValueOrDefault(usage::kTopSort);
  options.interval = line.ValueOrDefault(usage::kInterval);
  options.sites = line.ValueOrDefault(usage::kSites);
  options.json = line.Has(usage::kJson);
  return options;
}

ServeOptions ForServe(const CommandLine& line) {
  return {.target = line.ValueOrDefault(usage::kServeTarget),
          .listen = line.ValueOrDefault(usage::kListen),
          .ledger_dir = line.ValueOrDefault(usage::kDeadLedgerDir)};
}

SetOptions ForSet(const CommandLine& line) {
  return {.target = line.ValueOrDefault(usage::kSetTarget),
          .sample_bytes = line.ValueOrDefault(usage::kSetSampleBytes),
          .ledger_dir = line.ValueOrDefault(usage::kDeadLedgerDir)};
}

CheckOptions ForCheck(const CommandLine& line) {
  auto options = ForLaunch<CheckOptions>(line);
  options.json = line.Has(usage::kJson);
  return options;
}

int Execute(const CommandLine& line) {
  using enum usage::CommandId;
  switch (line.command) {
    case kWhy:
      return Why(ForWhy(line));
    case kAttach:
      return Attach(ForAttach(line));
    case kReport:
      return Report(ForReport(line));
    case kDiff:
      return Diff(ForDiff(line));
    case kRun:
      return Run(ForRun(line));
    case kPs:
      return Ps(ForPs(line));
    case kDump:
      return Dump(ForDump(line));
    case kTop:
      return Top(ForTop(line));
    case kServe:
      return Serve(ForServe(line));
    case kSet:
      return Set(ForSet(line));
    case kCheck:
      return Check(ForCheck(line));
  }
  return kUsageError;
}

int Main(int argc, char** argv) {
  const std::variant<CommandLine, int> parsed = ParseCommandLine(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return Execute(std::get<CommandLine>(parsed));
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

// The commands that read ledgers and profiles. Each takes its flags as they
// were typed, and returns the exit status.

#ifndef HEAPSIFT_CLI_COMMANDS_COMMANDS_H_
#define HEAPSIFT_CLI_COMMANDS_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "cli/sources/holders_source.h"
#include "cli/sources/source.h"
#include "cli/symbols/module_files.h"

namespace heapsift::cli {

// What `why`, `top`, `report`, `diff` and `dump` share.
struct ReadOptions : TargetOptions {
  bool no_dwarf = false;
  DebugSearch search;
  std::vector<std::string> labels;  // KEY=VALUE; a site must have them all.
  std::string by_label;
  HolderSearch holders = HolderSearch::kIfQuick;  // `top` never looks.
};

struct WhyOptions : ReadOptions {
  bool json = false;
};
int Why(const WhyOptions& options);

struct TopOptions : WhyOptions {
  std::string sort;
  std::string interval;  // Between refreshes.
  std::string
      sites;  // In each list. Empty fills the terminal, or else means 10.
};
// Refreshes on a terminal, and otherwise prints once.
int Top(const TopOptions& options);

struct ReportOptions : ReadOptions {
  std::optional<std::string> output;  // A file, a directory or "-".
  std::optional<std::string> base;    // A target to compare with.
};
int Report(const ReportOptions& options);

// The target is the new one.
struct DiffOptions : WhyOptions {
  std::string base;
  std::optional<std::string> fail_over;
};
int Diff(const DiffOptions& options);

struct DumpOptions : ReadOptions {
  std::string output;  // A file, a directory or "-".
  bool peak = false;
  std::optional<std::string> older_than;
  bool mappings = false;
};
int Dump(const DumpOptions& options);

struct PsOptions {
  std::string ledger_dir;
  std::string name;  // Part of a program's name, or a pid with its descendants.
  std::string sort;  // A column. Empty puts the live first, by pid.
  bool only_live = false;
  bool only_dead = false;
  bool json = false;
};
int Ps(const PsOptions& options);

struct SetOptions {
  std::string target;
  std::string sample_bytes;
  std::string ledger_dir;
};
int Set(const SetOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_COMMANDS_H_

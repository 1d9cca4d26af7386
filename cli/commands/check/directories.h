// Judges the directories that a profiled process writes to.

#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_DIRECTORIES_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_DIRECTORIES_H_

#include <optional>
#include <string>

#include "base/options.h"
#include "cli/commands/check/judgement.h"

namespace heapsift::cli {

Judgement CheckOutputDirectory(const Options& options);
Judgement CheckLedgerDirectory(const Options& options);

// A new directory, for the caller to remove. A hardened service may be able to
// write only where its profiles or ledgers go, so those are tried after /tmp.
std::optional<std::string> MakeScratchDirectory(const Options& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_DIRECTORIES_H_

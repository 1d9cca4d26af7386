// Judges the command that the user names, and the directories that it writes
// to.

#ifndef HEAPSIFT_CLI_CHECK_INSPECTION_H_
#define HEAPSIFT_CLI_CHECK_INSPECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "cli/launch/allocator.h"
#include "cli/launch/executable.h"
#include "cli/text.h"

namespace heapsift::cli {

// One line of `heapsift check`.
struct Judgement {
  enum Level {
    kOk,
    kNote,     // A fault in something that is not chosen.
    kWarning,  // Profiling will work, but give less.
    kFailure,
  };

  Level level;
  std::string text;
};

// Prints them with the verdict, and returns the exit status.
int PrintJudgements(const std::vector<Judgement>& judgements, bool as_json);

// `executable` is what InspectCommand says of `command`.
Judgement CheckCommand(const std::string& command, const Executable& executable,
                       Allocator allocator);

Judgement CheckOutputDirectory(const Options& options);
Judgement CheckLedgerDirectory(const Options& options);

// A new directory, for the caller to remove. A hardened service may be able to
// write only where its profiles or ledgers go, so those are tried after /tmp.
std::optional<std::string> MakeScratchDirectory(const Options& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_CHECK_INSPECTION_H_

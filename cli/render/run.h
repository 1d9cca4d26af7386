// What `heapsift run` says when its command has ended.

#ifndef HEAPSIFT_CLI_RENDER_RUN_H_
#define HEAPSIFT_CLI_RENDER_RUN_H_

#include <span>
#include <string>

#include "cli/analysis/gate.h"
#include "cli/model/capture.h"
#include "cli/sources/profile_capture.h"

namespace heapsift::cli {

struct RunSummary {
  std::span<const ProfileDigest> profiles;  // Ranked, and not empty.
  const Capture& last;                      // Of the first of those.
  // That process's peak, if it is the story. Otherwise both are null.
  const ProfileDigest* peak_file = nullptr;
  const Capture* peak = nullptr;
};

// Gives the top sites, the files written, and how to open one with the program
// `pprof`.
std::string FormatSummary(const RunSummary& run, const std::string& pprof);

// Lines for stderr.
std::string FormatGateResult(const GateResult& result);

struct RunEnding {
  int status = 0;  // Ours.
  int command_status = 0;
  int signal = 0;
};

// `last` is null if there is no profile to read, and `gate` if none was set.
std::string RunAsJson(RunEnding ending, std::span<const ProfileDigest> profiles,
                      const Capture* last, const GateResult* gate);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_RUN_H_

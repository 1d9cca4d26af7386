#include "cli/commands/check/trial.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/launch/capture.h"
#include "cli/profiles/profile_name.h"
#include "cli/profiles/profile_reader.h"
#include "cli/test_program/stacks.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

bool HasAllCallers(const Snapshot& snapshot, int64_t bytes) {
  return std::ranges::any_of(snapshot.sites, [&](const Snapshot::Site& site) {
    const auto frames = snapshot.Frames(snapshot.stacks[site.stack]);
    return site.allocated.bytes == bytes && frames.size() > 1 &&
           std::ranges::count(frames, frames[1]) == kCallers;
  });
}

// The user's settings could hide the test stacks, or leave files elsewhere.
Variables TrialEnvironment(Variables variables, Method method,
                           const std::string& output) {
  Variables inherited = CurrentEnvironment();
  std::erase_if(inherited, [](const auto& variable) {
    const std::string& name = variable.first;
    return name.starts_with("HEAP") || name.starts_with("TCMALLOC_");
  });
  variables.insert(
      {{"HEAPSIFT_STACKTRACE_METHOD", std::string(MethodName(method))},
       {"HEAPSIFT_SAMPLE_BYTES", "1"},
       {"HEAPSIFT_OUTPUT", output},
       {"HEAPSIFT_LEDGER_DIR", "off"}});
  variables.merge(inherited);
  return variables;
}

// A loader repeats its complaint for each version or symbol that it lacks.
std::string OneLine(const std::string& output, const std::string& program) {
  constexpr size_t kMaxLines = 2;
  std::vector<std::string> lines = absl::StrSplit(
      absl::StrReplaceAll(output, {{"heapsift: ", ""}, {program + ": ", ""}}),
      '\n', absl::SkipWhitespace());
  if (lines.size() > kMaxLines) lines = {lines.front(), "..."};
  return absl::StrJoin(lines, "; ");
}

absl::StatusOr<ParsedProfile> TakeExitProfile(const std::string& directory) {
  absl::StatusOr<ParsedProfile> profile =
      absl::NotFoundError("it wrote no profile");
  for (const fs::path& path : fs::directory_iterator(directory)) {
    const std::optional<ProfileName> name = ParseProfileName(path.filename());
    if (!name) continue;
    if (name->reason == "exit") profile = ReadProfile(path);
    fs::remove(path);
  }
  return profile;
}

}  // namespace

absl::StatusOr<TrialResult> RunTrial(const TestProgram& program,
                                     const Variables& preload, Method method,
                                     const std::string& scratch) {
  const std::string output =
      program.Run(TrialEnvironment(preload, method, scratch));
  const std::string messages = OneLine(output, program.executable().path);
  const absl::StatusOr<ParsedProfile> profile = TakeExitProfile(scratch);
  if (!profile.ok()) {
    return messages.empty() ? profile.status() : absl::UnknownError(messages);
  }
  return TrialResult{
      .method_ran =
          std::ranges::count(profile->comments,
                             "method: " + std::string(MethodName(method))) != 0,
      .messages = messages,
      .follows_frame_pointers =
          HasAllCallers(profile->snapshot, kFramePointerBytes),
      .follows_tables = HasAllCallers(profile->snapshot, kTableBytes)};
}

}  // namespace heapsift::cli

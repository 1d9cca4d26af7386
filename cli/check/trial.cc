#include "cli/check/trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "cli/launch/loader.h"
#include "cli/model/capture.h"
#include "cli/sources/profile_capture.h"
#include "cli/test_program/image.h"
#include "cli/test_program/stacks.h"

namespace heapsift::cli {
namespace {

bool WriteImage(const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(kTestProgramImage.data()),
             std::ssize(kTestProgramImage));
  return file.flush().good();
}

namespace fs = std::filesystem;

bool HasAllCallers(const Capture& capture, int64_t bytes) {
  const Snapshot& snapshot = capture.stacks.records;
  return std::ranges::any_of(capture.root().sites, [&](const Site& site) {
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

absl::StatusOr<Capture> TakeExitProfile(const std::string& directory) {
  absl::StatusOr<Capture> profile = absl::NotFoundError("it wrote no profile");
  for (const fs::path& path : fs::directory_iterator(directory)) {
    const std::optional<ProfileName> name = ParseProfileName(path.filename());
    if (!name) continue;
    if (name->reason == "exit") profile = CaptureProfile(path, nullptr);
    fs::remove(path);
  }
  return profile;
}

}  // namespace

// In memory if possible, since temporary directories are often mounted noexec.
// The loader inherits the descriptor.
TestProgram::TestProgram(const Executable& host, const std::string& scratch)
    : descriptor_(memfd_create("heapsift-check", 0)),
      executable_{.path = absl::StrCat("/proc/self/fd/", descriptor_),
                  .loader = host.loader} {
  if (descriptor_ < 0 || !WriteImage(executable_.path)) {
    executable_.path = scratch + "/test-program";
    // A failure shows when the loader reads it.
    WriteImage(executable_.path);
  }
  // A program with its own loader finds the matching libc through its rpath.
  const LoaderReport listing = ListLibraries(host);
  if (const LoaderReport::Library* libc = listing.Glibc()) {
    libc_directory_ = libc->path.parent_path();
  }
}

TestProgram::~TestProgram() {
  if (descriptor_ >= 0) close(descriptor_);
}

Variables TestProgram::WithHostLibc(Variables environment) const {
  if (libc_directory_.empty()) return environment;
  std::string& directories = environment["LD_LIBRARY_PATH"];
  absl::StrAppend(&directories, directories.empty() ? "" : ":",
                  libc_directory_);
  return environment;
}

absl::StatusOr<std::string> TestProgram::LibcName() const {
  Variables environment = CurrentEnvironment();
  environment.erase("LD_PRELOAD");
  const std::string output =
      CaptureOutput({executable_.loader, executable_.path, "libc"},
                    WithHostLibc(std::move(environment)));
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (!absl::ConsumePrefix(&line, "libc: ")) continue;
    if (line != "other") return std::string(line);
    return absl::StrContains(executable_.loader, "musl")
               ? "musl"
               : "a C library other than glibc";
  }
  return absl::UnknownError(absl::StripAsciiWhitespace(output));
}

std::string TestProgram::Run(Variables environment) const {
  return CaptureOutput({executable_.loader, executable_.path},
                       WithHostLibc(std::move(environment)));
}

absl::StatusOr<TrialResult> RunTrial(const TestProgram& program,
                                     const Variables& preload, Method method,
                                     const std::string& scratch) {
  const std::string output =
      program.Run(TrialEnvironment(preload, method, scratch));
  const std::string messages = OneLine(output, program.executable().path);
  const absl::StatusOr<Capture> profile = TakeExitProfile(scratch);
  if (!profile.ok()) {
    return messages.empty() ? profile.status() : absl::UnknownError(messages);
  }
  return TrialResult{
      .method_ran = profile->root().header.settings.method ==
                    static_cast<uint64_t>(method),
      .messages = messages,
      .follows_frame_pointers = HasAllCallers(*profile, kFramePointerBytes),
      .follows_tables = HasAllCallers(*profile, kTableBytes)};
}

}  // namespace heapsift::cli

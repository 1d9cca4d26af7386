#include "cli/commands/check/command.h"

#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "absl/strings/str_cat.h"
#include "cli/launch/conflicts.h"
#include "cli/launch/loader.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// What the loader has to say against the program, with and without us.
std::optional<Judgement> CheckLibraries(const Executable& executable,
                                        Allocator allocator) {
  if (executable.loader.empty()) return std::nullopt;
  const LoaderReport listing = ListLibraries(executable, {{"LD_PRELOAD", ""}});
  if (!listing.errors.empty()) {
    return Judgement{Judgement::kFailure,
                     absl::StrCat(executable.path,
                                  " does not start, even without heapsift: ",
                                  listing.errors.front())};
  }
  const absl::StatusOr<Variables> preload =
      AllocatorVariables(allocator, executable);
  if (!preload.ok()) {
    return Judgement{
        Judgement::kFailure,
        absl::StrCat(executable.path, ": ", preload.status().message())};
  }
  const std::string conflict = FindPreloadConflict(executable, *preload);
  if (!conflict.empty()) return Judgement{Judgement::kFailure, conflict};
  for (const char* runtime :
       {"libasan.so", "libhwasan.so", "liblsan.so", "libtsan.so",
        "libclang_rt.asan", "libclang_rt.tsan"}) {
    if (const LoaderReport::Library* sanitizer = listing.Find(runtime)) {
      return Judgement{
          Judgement::kWarning,
          absl::StrCat(executable.path, " uses a sanitizer, ",
                       sanitizer->name.filename().string(),
                       ". What that allocates for the program "
                       "may go unsampled, and it may miss errors.")};
    }
  }
  return std::nullopt;
}

}  // namespace

Judgement CheckCommand(const std::string& command, const Executable& executable,
                       Allocator allocator) {
  if (!FindInPath(command)) {
    return {
        Judgement::kFailure,
        ShellQuote(command) + " is not found, or is not an executable file."};
  }
  if (executable.obstacle != Obstacle::kNone) {
    return {Judgement::kFailure, DescribeObstacle(executable)};
  }
  if (const auto judgement = CheckLibraries(executable, allocator))
    return *judgement;
  if (struct stat file{}; stat(executable.path.c_str(), &file) == 0 &&
                          (file.st_mode & (S_ISUID | S_ISGID)) != 0) {
    return {Judgement::kWarning,
            executable.path +
                " is setuid or setgid. You can profile it, but a user who "
                "gains rights by starting it cannot."};
  }
  if (executable.uses_dlmopen)
    return {Judgement::kWarning, DescribeDlmopen(executable)};
  if (access(executable.path.c_str(), R_OK) != 0) {
    return {Judgement::kWarning,
            executable.path + " cannot be read, so it was not inspected."};
  }
  return {Judgement::kOk, executable.path +
                              " is not static or setuid, and has no malloc of "
                              "its own"};
}

}  // namespace heapsift::cli

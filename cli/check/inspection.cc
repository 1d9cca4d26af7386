#include "cli/check/inspection.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/launch/loader.h"
#include "cli/render/json.h"
#include "cli/system/programs.h"

namespace heapsift::cli {
namespace {

const char* VerdictOn(Judgement::Level worst) {
  if (worst == Judgement::kFailure)
    return "Profiling will not work until each FAIL is fixed.";
  return worst == Judgement::kWarning
             ? "Profiling will work, but see each warning."
             : "Profiling will work.";
}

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

namespace fs = std::filesystem;

// About what a service's first ledger pages, or one profile, take.
constexpr double kLeastFreeBytes = 1 << 20;

struct Disk {
  bool in_memory;
  std::string description;
};

// The library creates what is missing under it.
fs::path NearestExisting(fs::path path) {
  // A dangling link is not missing: nothing can be created in its place.
  struct stat file {};
  while (lstat(path.c_str(), &file) != 0 && errno == ENOENT &&
         path.has_relative_path()) {
    path = path.parent_path();
  }
  return path;
}

absl::StatusOr<Disk> InspectDirectory(const fs::path& directory) {
  const fs::path existing = NearestExisting(directory);
  struct statfs disk {};
  // Permissions do not tell: root may write to /proc.
  std::string probe = existing / ".heapsift-check-XXXXXX";
  if (mkdtemp(probe.data()) == nullptr || rmdir(probe.c_str()) != 0 ||
      statfs(existing.c_str(), &disk) != 0) {
    return absl::UnavailableError(std::strerror(errno));
  }
  Disk result = {disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC,
                 directory.string()};
  if (existing != directory) result.description += ", which will be created";
  // A file system with no limit has no blocks.
  if (disk.f_blocks == 0) return result;
  const double free_bytes =
      static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_bsize);
  const std::string free = FormatBytes(free_bytes) + " free";
  if (free_bytes < kLeastFreeBytes) return absl::UnavailableError(free);
  absl::StrAppend(&result.description, " (", free, ")");
  return result;
}

fs::path OutputDirectory(const Options& options) {
  return options.heap_profile.empty()
             ? fs::path(options.output.text)
             : fs::absolute(options.heap_profile.text).parent_path();
}

}  // namespace

int PrintJudgements(const std::vector<Judgement>& judgements, bool as_json) {
  constexpr std::array kLabels = {"ok", "note", "warn", "FAIL"};
  constexpr std::array kKeys = {"ok", "note", "warn", "fail"};
  const Judgement::Level worst =
      std::ranges::max(judgements, {}, &Judgement::level).level;
  std::string text;
  Json checks = Json::array();
  for (const Judgement& judgement : judgements) {
    const std::string plain = PlainText(judgement.text);
    absl::StrAppendFormat(&text, "%-4s  %s\n", kLabels.at(judgement.level),
                          plain);
    checks.push_back({{"level", kKeys.at(judgement.level)}, {"text", plain}});
  }
  const bool works = worst != Judgement::kFailure;
  const absl::Status status =
      PrintResult(as_json ? Print({{"ok", works},
                                   {"verdict", VerdictOn(worst)},
                                   {"checks", checks}})
                          : text + VerdictOn(worst) + "\n");
  if (!status.ok()) return ExitStatus(status);
  return works ? 0 : kFailure;
}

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

Judgement CheckOutputDirectory(const Options& options) {
  const fs::path directory = OutputDirectory(options);
  const absl::StatusOr<Disk> disk = InspectDirectory(directory);
  if (!AsksForFiles(options)) {
    constexpr char kUnasked[] =
        "the library writes no profile unless HEAPSIFT_OUTPUT is set; ";
    if (disk.ok()) {
      return {Judgement::kOk,
              absl::StrCat(kUnasked, "those of `heapsift run` go to ",
                           disk->description)};
    }
    return {Judgement::kNote,
            absl::StrCat(kUnasked, "`heapsift run` cannot write profiles to ",
                         directory.string(), ": ", disk.status().message())};
  }
  if (disk.ok()) return {Judgement::kOk, "profiles go to " + disk->description};
  return {Judgement::kFailure,
          absl::StrCat("cannot write profiles to ", directory.string(), ": ",
                       disk.status().message(),
                       ". Set HEAPSIFT_OUTPUT to another directory.")};
}

Judgement CheckLedgerDirectory(const Options& options) {
  constexpr char kLoss[] = "ps, dump, top and serve will not see the process";
  if (options.ledger_off) {
    return {Judgement::kWarning, absl::StrCat("ledgers are off, so ", kLoss)};
  }
  const char* directory = options.ledger_directory.text;
  absl::StatusOr<Disk> disk = InspectDirectory(directory);
  // The one directory that the library does not create.
  if (directory == kDefaultLedgerDirectory && access(directory, F_OK) != 0) {
    disk = absl::UnavailableError(std::strerror(errno));
  }
  if (!disk.ok()) {
    return {Judgement::kWarning,
            absl::StrCat("cannot write ledgers to ", directory, ": ",
                         disk.status().message(), ", so ", kLoss,
                         ". Set HEAPSIFT_LEDGER_DIR to another directory.")};
  }
  const std::string text = "ledgers go to " + disk->description;
  if (disk->in_memory) return {Judgement::kOk, text};
  return {Judgement::kWarning,
          text +
              ", on a disk, whose writeback can stall a sample. Set "
              "HEAPSIFT_LEDGER_DIR to a tmpfs."};
}

std::optional<std::string> MakeScratchDirectory(const Options& options) {
  std::error_code error;
  for (const fs::path& parent :
       {fs::temp_directory_path(error),
        NearestExisting(OutputDirectory(options)),
        NearestExisting(options.ledger_directory.text)}) {
    std::string path = fs::absolute(parent / "heapsift-check-XXXXXX", error);
    if (!parent.empty() && InspectDirectory(parent).ok() &&
        mkdtemp(path.data()) != nullptr) {
      return path;
    }
  }
  return std::nullopt;
}

}  // namespace heapsift::cli

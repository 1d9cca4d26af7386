#include "cli/ledgers/running.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/options.h"
#include "base/parse.h"
#include "cli/ledgers/files.h"
#include "cli/text.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/ledger_storage.h"

namespace heapsift::cli {
namespace {

// A child that was cloned by a raw system call, or whose filter kept it from
// unmapping, still has its parent's ledger.
bool IsInherited(pid_t pid, const Mapping& mapping) {
  std::string_view name = BaseName(mapping.path);
  TakeUntil(name, '.');
  const std::optional<uint64_t> writer = ParseCount(TakeUntil(name, '.'));
  const std::optional<uint64_t> own = StatusNumber(pid, "NStgid");
  return writer && own && *writer != *own;
}

// Being shared and writable, the file is one that the process could change
// itself, so it gains nothing by showing it to root.
const Mapping* FindOwnLedger(pid_t pid, const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    if (mapping.shared && mapping.writable &&
        IsLedgerName(BaseName(mapping.path)) && !IsInherited(pid, mapping)) {
      return &mapping;
    }
  }
  return nullptr;
}

// A linker or a debugger maps the file too, but not to run it.
bool HasLibrary(const std::vector<Mapping>& mappings) {
  return std::ranges::any_of(mappings, [](const Mapping& mapping) {
    return mapping.executable &&
           BaseName(mapping.path).starts_with("libheapsift");
  });
}

absl::StatusOr<LedgerFile> OpenMapped(pid_t pid, const Mapping& mapping) {
  const std::string proc = ProcDirectory(pid);
  absl::Status failure = absl::NotFoundError(
      absl::StrCat("the ledger of process ", pid, ", ", mapping.path,
                   ", has been removed or replaced; reading it now takes root "
                   "with CAP_SYS_ADMIN"));
  // The last is for a process that has changed its root since.
  for (const std::string& path :
       {mapping.Link(proc), proc + "/root" + mapping.path, mapping.path}) {
    const bool is_link = path == mapping.Link(proc);
    absl::StatusOr<File> file = OpenRegularFile(path, is_link ? 0 : O_NOFOLLOW);
    if (file.ok() && IsMappedFile(*file, mapping)) {
      return LedgerFile::Adopt(*std::move(file), mapping.path, pid);
    }
    if (!is_link && absl::IsPermissionDenied(file.status())) {
      failure = file.status();
    }
  }
  return failure;
}

// As the process sees it. Null if none shows.
const char* FaultOfDirectory(const std::string& proc,
                             const std::string& directory) {
  if (!directory.starts_with('/')) return nullptr;
  struct statvfs system {};
  if (statvfs((proc + "/root" + directory).c_str(), &system) != 0) {
    // The library makes any other when it takes its first sample.
    return errno == ENOENT && directory == kDefaultLedgerDirectory
               ? "does not exist"
               : nullptr;
  }
  if ((system.f_flag & ST_RDONLY) != 0) return "is read-only";
  const FileSystemSpace space = {system.f_blocks * system.f_frsize,
                                 system.f_bavail * system.f_frsize};
  return HasRoomForNewLedger(space) ? nullptr : "is too full to take one";
}

absl::Status NoLedger(pid_t pid, const std::string& cause) {
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", pid, " has heapsift loaded but no ledger", cause));
}

}  // namespace

Running InspectProcess(uint64_t number) {
  const absl::Status no_process =
      absl::NotFoundError(absl::StrCat("no such process: ", number));
  if (std::cmp_greater(number, std::numeric_limits<pid_t>::max())) {
    return {Running::kAbsent, no_process};
  }
  const auto pid = static_cast<pid_t>(number);
  const absl::StatusOr<std::vector<Mapping>> mappings = ReadMappings(pid);
  if (absl::IsNotFound(mappings.status())) {
    return {Running::kAbsent, no_process};
  }
  if (absl::IsPermissionDenied(mappings.status())) {
    return {Running::kHidden, absl::PermissionDeniedError(absl::StrCat(
                                  "no permission to inspect process ", pid,
                                  "; run as its user, or as root"))};
  }
  if (!mappings.ok()) return {Running::kHidden, mappings.status()};
  if (const Mapping* mapping = FindOwnLedger(pid, *mappings)) {
    return {Running::kProfiled, OpenMapped(pid, *mapping), mapping->path};
  }
  if (HasLibrary(*mappings)) return {Running::kNoLedger, NoLedger(pid, "")};
  return {Running::kUnprofiled,
          absl::FailedPreconditionError(absl::StrCat(
              "process ", pid,
              " is not profiled; start it with `heapsift run`, or with "
              "libheapsift.so in LD_PRELOAD"))};
}

std::string CausesOfNoLedger(pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  Options options;
  for (const std::string& entry : FirstEnvironmentOf(proc)) {
    if (entry == kConfinedEntry) {
      return absl::StrCat(
          "it was started under a seccomp filter that leaves no room for "
          "profiling (",
          kConfinedEntry, ")");
    }
    std::string_view value = entry;
    const std::string_view name = TakeUntil(value, '=');
    SetOption(options, name, value);
  }
  if (options.ledger_off) return "it runs with HEAPSIFT_LEDGER_DIR=off";
  const std::string directory = options.ledger_directory.empty()
                                    ? std::string(kDefaultLedgerDirectory)
                                    : options.ledger_directory.text;
  if (const char* fault = FaultOfDirectory(proc, directory)) {
    return absl::StrCat("its ledger directory, ", PlainText(directory), ", ",
                        fault, "; HEAPSIFT_LEDGER_DIR names another");
  }
  // The rest cannot be told apart from outside.
  std::string causes = "it has taken no sample yet, ";
  if (!options.children) causes += "is a child under HEAPSIFT_CHILDREN=0, ";
  if (StatusNumber(pid, "Seccomp").value_or(0) != 0) {
    causes += "was forked under a seccomp filter, ";
  }
  std::error_code error;
  if (std::filesystem::read_symlink(proc + "/root", error) != "/" && !error) {
    causes += "was forked in a chroot that lacks the ledger directory, ";
  }
  return causes + "or could not create the file";
}

absl::Status ExplainNoLedger(pid_t pid) {
  return NoLedger(pid, ": " + CausesOfNoLedger(pid));
}

pid_t FindProcessOf(const LedgerFile& ledger) {
  for (const pid_t pid : ListProcesses()) {
    const absl::StatusOr<std::vector<Mapping>> mappings = ReadMappings(pid);
    if (!mappings.ok()) continue;
    const Mapping* mapping = FindOwnLedger(pid, *mappings);
    if (mapping != nullptr && ledger.Is(*mapping)) return pid;
  }
  return 0;
}

}  // namespace heapsift::cli

#include "cli/sources/ledger_search.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/options.h"
#include "base/parse.h"
#include "cli/model/memory.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/system/users.h"
#include "cli/text.h"
#include "profiler/format/header.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/ledger_storage.h"

namespace heapsift::cli {
namespace {

// A child that was cloned by a raw system call, or whose filter kept it from
// unmapping, still has its parent's ledger.
bool IsInherited(pid_t pid, const Area& mapping) {
  std::string_view name = BaseName(mapping.name);
  TakeUntil(name, '.');
  const std::optional<uint64_t> writer = ParseCount(TakeUntil(name, '.'));
  const std::optional<uint64_t> own = StatusNumber(pid, "NStgid");
  return writer && own && *writer != *own;
}

// Being shared and writable, the file is one that the process could change
// itself, so it gains nothing by showing it to root.
const Area* FindOwnLedger(pid_t pid, const std::vector<Area>& mappings) {
  for (const Area& mapping : mappings) {
    if (mapping.shared && mapping.writable &&
        IsLedgerName(BaseName(mapping.name)) && !IsInherited(pid, mapping)) {
      return &mapping;
    }
  }
  return nullptr;
}

// A linker or a debugger maps the file too, but not to run it.
bool HasLibrary(const std::vector<Area>& mappings) {
  return std::ranges::any_of(mappings, [](const Area& mapping) {
    return mapping.executable && !mapping.shared &&
           BaseName(mapping.name).starts_with("libheapsift");
  });
}

absl::StatusOr<LedgerFile> OpenMapped(pid_t pid, const Area& mapping) {
  const std::string proc = ProcDirectory(pid);
  absl::Status failure = absl::NotFoundError(
      absl::StrCat("the ledger of process ", pid, ", ", mapping.name,
                   ", has been removed or replaced; reading it now takes root "
                   "with CAP_SYS_ADMIN"));
  // The last is for a process that has changed its root since.
  for (const std::string& path :
       {LinkTo(mapping, proc), proc + "/root" + mapping.name, mapping.name}) {
    const bool is_link = path == LinkTo(mapping, proc);
    absl::StatusOr<File> file = OpenRegularFile(path, is_link ? 0 : O_NOFOLLOW);
    if (file.ok() && IsMappedFile(*file, mapping)) {
      return LedgerFile::Adopt(*std::move(file), mapping.name, pid);
    }
    if (!is_link && absl::IsPermissionDenied(file.status())) {
      failure = file.status();
    }
  }
  return failure;
}

absl::Status NoLedger(pid_t pid, const std::string& cause) {
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", pid, " has heapsift loaded but no ledger", cause));
}

std::string ChooseDirectory(const std::string& directory) {
  if (!directory.empty()) return directory;
  Options options;
  if (const char* value = std::getenv("HEAPSIFT_LEDGER_DIR")) {
    SetOption(options, "HEAPSIFT_LEDGER_DIR", value);
  }
  return options.ledger_directory.empty() ? std::string(kDefaultLedgerDirectory)
                                          : options.ledger_directory.text;
}

absl::StatusOr<LedgerFile> OpenFile(const std::string& path) {
  // Anyone can plant a link with such a name where a wildcard will find it.
  absl::StatusOr<File> file =
      OpenRegularFile(path, IsLedgerName(BaseName(path)) ? O_NOFOLLOW : 0);
  if (!file.ok()) return file.status();
  return LedgerFile::Adopt(*std::move(file), path, 0);
}

// Finds the process of a live ledger, which leads to its files and its RSS.
absl::StatusOr<LedgerFile> WithProcess(absl::StatusOr<LedgerFile> ledger) {
  if (ledger.ok() && ledger->live())
    ledger->set_mapped_by(FindProcessOf(*ledger));
  return ledger;
}

std::vector<std::string> LedgerPaths(const std::string& directory) {
  std::vector<std::string> paths;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    if (IsLedgerName(name)) {
      paths.push_back(std::filesystem::path(directory) / name);
    }
  });
  return paths;
}

auto Preference(const LedgerFile& ledger) {
  const ProcessIdentity& process = ledger.header().process;
  return std::tuple(ledger.live(), process.pid_namespace == OwnPidNamespace(),
                    process.start_nanos);
}

std::string Describe(const LedgerFile& ledger) {
  const bool ours = ledger.header().process.pid_namespace == OwnPidNamespace();
  return absl::StrCat(ledger.path(), " (", ledger.program(),
                      ledger.live() ? ", live" : ", dead", ", of ",
                      DescribeUser(ledger.owner().id),
                      ours ? ")" : ", in another pid namespace)");
}

std::string DescribeAll(const std::vector<LedgerFile>& ledgers) {
  return absl::StrJoin(ledgers, "; ",
                       [](std::string* out, const LedgerFile& ledger) {
                         out->append(Describe(ledger));
                       });
}

struct LedgerList {
  std::vector<LedgerFile> ledgers;
  std::vector<absl::Status> problems;
};

// The readable and the unreadable ledgers in `directory` that claim `pid`.
// Only a renamed one claims a pid that its name does not show.
LedgerList LedgersClaiming(uint64_t pid, const std::string& directory,
                           bool renamed_too) {
  LedgerList list;
  std::set<FileId> seen;
  const std::string prefix = absl::StrCat("heapsift.", pid, ".");
  for (const std::string& path : LedgerPaths(directory)) {
    const bool named = BaseName(path).starts_with(prefix);
    if (!named && !renamed_too) continue;
    absl::StatusOr<LedgerFile> ledger = OpenFile(path);
    if (!ledger.ok()) {
      if (named) list.problems.push_back(ledger.status());
    } else if (ledger->pid() == pid && !ledger->header().is_discarded() &&
               seen.insert(ledger->file_id()).second) {
      list.ledgers.push_back(*std::move(ledger));
    }
  }
  return list;
}

// Whether `ledger` can be that of a process whose mappings we cannot see, as
// when it has changed user. Anyone can make a file look live.
bool CouldBeMappedBy(uint64_t pid, const LedgerFile& ledger) {
  const uid_t owner = ledger.owner().id;
  struct stat process {};
  return ledger.live() &&
         (owner == 0 || owner == geteuid() ||
          (StatPath(absl::StrCat("/proc/", pid).c_str(), process) &&
           owner == process.st_uid));
}

// A header says whatever its owner likes, so it ranks only one user's ledgers.
absl::StatusOr<LedgerFile> ChooseAmong(std::vector<LedgerFile> claims,
                                       uint64_t pid) {
  if (std::any_of(claims.begin(), claims.end(), [&](const LedgerFile& claim) {
        return claim.owner().id != claims.front().owner().id;
      })) {
    return absl::AbortedError(
        absl::StrCat("ledgers of different users have pid ", pid,
                     "; give the path of one: ", DescribeAll(claims)));
  }
  return WithProcess(
      std::move(*std::max_element(claims.begin(), claims.end(),
                                  [](const LedgerFile& a, const LedgerFile& b) {
                                    return Preference(a) < Preference(b);
                                  })));
}

void AnnounceChoice(const LedgerFile& chosen, size_t count, uint64_t pid) {
  PrintMessage(absl::StrCat(count, " ledgers have pid ", pid, "; using ",
                            Describe(chosen),
                            ". `heapsift ps` lists the others."));
}

}  // namespace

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

Running InspectProcess(uint64_t number) {
  const absl::Status no_process =
      absl::NotFoundError(absl::StrCat("no such process: ", number));
  if (std::cmp_greater(number, std::numeric_limits<pid_t>::max())) {
    return {Running::kAbsent, no_process};
  }
  const auto pid = static_cast<pid_t>(number);
  const absl::StatusOr<std::vector<Area>> mappings = ReadAreas(pid);
  if (absl::IsNotFound(mappings.status())) {
    return {Running::kAbsent, no_process};
  }
  if (absl::IsPermissionDenied(mappings.status())) {
    return {Running::kHidden, absl::PermissionDeniedError(absl::StrCat(
                                  "no permission to inspect process ", pid,
                                  "; run as its user, or as root"))};
  }
  if (!mappings.ok()) return {Running::kHidden, mappings.status()};
  if (const Area* mapping = FindOwnLedger(pid, *mappings)) {
    return {Running::kProfiled, OpenMapped(pid, *mapping), mapping->name};
  }
  if (HasLibrary(*mappings)) return {Running::kNoLedger, NoLedger(pid, "")};
  return {Running::kUnprofiled,
          absl::FailedPreconditionError(absl::StrCat(
              "process ", pid, " is not profiled; `heapsift attach ", pid,
              "` starts that, with no restart"))};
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
  if (std::ranges::any_of(ReadAreas(pid).value_or(std::vector<Area>()),
                          IsAttachedFile, &Area::name)) {
    causes += "had an attach that failed while the library was loading, ";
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
    const absl::StatusOr<std::vector<Area>> mappings = ReadAreas(pid);
    if (!mappings.ok()) continue;
    const Area* mapping = FindOwnLedger(pid, *mappings);
    if (mapping != nullptr && ledger.Is(*mapping)) return pid;
  }
  return 0;
}

absl::StatusOr<LedgerFile> OpenLedger(const std::string& target,
                                      const std::string& directory) {
  if (target.empty()) {
    return absl::NotFoundError("expected a pid or the path of a ledger");
  }
  if (target.find_first_not_of("0123456789") != std::string::npos) {
    return WithProcess(OpenFile(target));
  }
  uint64_t pid = 0;
  if (!absl::SimpleAtoi(target, &pid)) {
    return absl::NotFoundError("no such process: " + target);
  }
  return OpenLedgerOfPid(pid, directory);
}

absl::StatusOr<LedgerFile> OpenLedgerOfPid(uint64_t pid,
                                           const std::string& directory) {
  const std::string searched = ChooseDirectory(directory);
  Running running = InspectProcess(pid);
  LedgerList found =
      LedgersClaiming(pid, searched, /*renamed_too=*/!running.ledger.ok());
  std::vector<LedgerFile>& claims = found.ledgers;
  if (running.ledger.ok()) {
    std::erase_if(claims, [&](const LedgerFile& claim) {
      // Or it is of the program that this process ran before.
      return claim.file_id() == running.ledger->file_id() ||
             claim.header().ending == Ending::kExec;
    });
    if (!claims.empty()) {
      AnnounceChoice(*running.ledger, claims.size() + 1, pid);
    }
    return std::move(running.ledger);
  }
  const absl::Status error = running.state == Running::kNoLedger
                                 ? ExplainNoLedger(static_cast<pid_t>(pid))
                                 : running.ledger.status();
  if (claims.empty()) {
    if (running.state != Running::kAbsent) return error;
    if (!found.problems.empty()) return found.problems.front();
    std::error_code denied;
    return absl::NotFoundError(absl::StrCat(
        error.message(), "; ", searched,
        std::filesystem::exists(searched, denied) || denied
            ? " holds no ledger for that pid"
            : " does not exist, so there is no ledger for that pid"));
  }
  // An earlier process's profile must not pass for the running one's.
  if (running.state != Running::kAbsent &&
      running.state != Running::kUnprofiled) {
    const std::string hint = DescribeAll(claims);
    std::erase_if(claims, [&](const LedgerFile& claim) {
      return running.state != Running::kHidden || !CouldBeMappedBy(pid, claim);
    });
    if (claims.empty()) {
      return absl::Status(
          error.code(),
          absl::StrCat(
              error.message(),
              ". To read another ledger with that pid, give its path: ", hint));
    }
  }
  const size_t count = claims.size();
  absl::StatusOr<LedgerFile> chosen = ChooseAmong(std::move(claims), pid);
  if (!chosen.ok()) return chosen;
  if (count > 1) {
    AnnounceChoice(*chosen, count, pid);
  } else if (running.state == Running::kUnprofiled) {
    PrintMessage(
        absl::StrCat("using ", Describe(*chosen),
                     ", which is not of the program now running as pid ", pid));
  }
  return chosen;
}

void ForEachLedgerIn(const std::string& directory, LedgerVisitor visit) {
  for (const std::string& path : LedgerPaths(ChooseDirectory(directory))) {
    visit(path, OpenFile(path));
  }
}

}  // namespace heapsift::cli

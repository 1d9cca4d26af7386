#include "cli/ledgers/ledger_search.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/options.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/proc.h"
#include "cli/text.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

std::string ChooseDirectory(const std::string& directory) {
  if (!directory.empty()) return directory;
  Options options;
  if (const char* value = std::getenv("HEAPSIFT_LEDGER_DIR")) {
    SetOption(options, "HEAPSIFT_LEDGER_DIR", value);
  }
  return options.ledger_directory.empty() ? std::string(kDefaultLedgerDirectory)
                                          : options.ledger_directory.text;
}

// Being shared and writable, the file is one that the process could change
// itself, so it gains nothing by showing it to root.
const Mapping* FindLedgerMapping(const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    if (mapping.shared_writable && IsLedgerName(BaseName(mapping.path))) {
      return &mapping;
    }
  }
  return nullptr;
}

bool HasLibrary(const std::vector<Mapping>& mappings) {
  return std::any_of(mappings.begin(), mappings.end(),
                     [](const Mapping& mapping) {
                       return BaseName(mapping.path).starts_with("libheapsift");
                     });
}

absl::Status ExplainNoLedger(pid_t pid, bool has_library) {
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", pid,
      has_library ? " has heapsift loaded but no ledger: it has taken no "
                    "sample yet, could not create the file, or runs with "
                    "HEAPSIFT_LEDGER_DIR=off or HEAPSIFT_CHILDREN=0"
                  : " is not profiled; start it with `heapsift run`, or with "
                    "libheapsift.so in LD_PRELOAD"));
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

// What the kernel says of a pid.
struct Running {
  enum State : uint8_t { kAbsent, kUnprofiled, kHidden, kProfiled };

  State state;
  absl::StatusOr<LedgerFile> ledger;
};

Running OpenRunning(uint64_t number) {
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
  if (const Mapping* mapping = FindLedgerMapping(*mappings)) {
    return {Running::kProfiled, OpenMapped(pid, *mapping)};
  }
  const bool has_library = HasLibrary(*mappings);
  return {has_library ? Running::kProfiled : Running::kUnprofiled,
          ExplainNoLedger(pid, has_library)};
}

std::vector<std::pair<pid_t, Mapping>> ListMappedLedgers() {
  std::vector<std::pair<pid_t, Mapping>> found;
  for (const pid_t pid : ListProcesses()) {
    const absl::StatusOr<std::vector<Mapping>> mappings = ReadMappings(pid);
    if (!mappings.ok()) continue;
    if (const Mapping* mapping = FindLedgerMapping(*mappings)) {
      found.emplace_back(pid, *mapping);
    }
  }
  return found;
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
  if (!ledger.ok() || !ledger->live()) return ledger;
  for (const auto& [pid, mapping] : ListMappedLedgers()) {
    if (ledger->Is(mapping)) ledger->set_mapped_by(pid);
  }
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

// The readable and the unreadable ledgers in `directory` that claim `pid`.
LedgerList LedgersClaiming(uint64_t pid, const std::string& directory) {
  LedgerList list;
  std::set<FileId> seen;
  const std::string prefix = absl::StrCat("heapsift.", pid, ".");
  for (const std::string& path : LedgerPaths(directory)) {
    absl::StatusOr<LedgerFile> ledger = OpenFile(path);
    if (!ledger.ok()) {
      if (BaseName(path).starts_with(prefix)) {
        list.problems.push_back(ledger.status());
      }
    } else if (ledger->pid() == pid && !ledger->header().exited() &&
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
  Running running = OpenRunning(pid);
  LedgerList found = LedgersClaiming(pid, searched);
  std::vector<LedgerFile>& claims = found.ledgers;
  if (running.ledger.ok()) {
    std::erase_if(claims, [&](const LedgerFile& claim) {
      return claim.file_id() == running.ledger->file_id();
    });
    if (!claims.empty()) {
      AnnounceChoice(*running.ledger, claims.size() + 1, pid);
    }
    return std::move(running.ledger);
  }
  const absl::Status& error = running.ledger.status();
  if (claims.empty()) {
    if (running.state != Running::kAbsent) return error;
    if (!found.problems.empty()) return found.problems.front();
    return absl::NotFoundError(absl::StrCat(error.message(), "; ", searched,
                                            " holds no ledger for that pid"));
  }
  // An earlier process's profile must not pass for the running one's.
  if (running.state == Running::kProfiled ||
      running.state == Running::kHidden) {
    const std::string hint = DescribeAll(claims);
    std::erase_if(claims, [&](const LedgerFile& claim) {
      return running.state == Running::kProfiled ||
             !CouldBeMappedBy(pid, claim);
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

LedgerList ListLedgers(const std::string& directory) {
  LedgerList list;
  std::set<FileId> seen;
  // A ledger that cannot be read has only its path to be known by.
  std::set<std::string> reported;
  const auto add = [&](const std::string& path,
                       absl::StatusOr<LedgerFile> ledger) {
    if (ledger.ok()) {
      if (!ledger->header().exited() && seen.insert(ledger->file_id()).second) {
        list.ledgers.push_back(*std::move(ledger));
      }
    } else if (!absl::IsNotFound(ledger.status()) &&
               !absl::IsFailedPrecondition(ledger.status())) {
      // Those two come from processes that are just ending or starting.
      if (reported.insert(path).second) {
        list.problems.push_back(ledger.status());
      }
    }
  };
  for (const auto& [pid, mapping] : ListMappedLedgers()) {
    add(mapping.path, OpenMapped(pid, mapping));
  }
  for (const std::string& path : LedgerPaths(ChooseDirectory(directory))) {
    add(path, OpenFile(path));
  }
  // Liveness can change at any moment, so it cannot be part of a sort key.
  std::sort(list.ledgers.begin(), list.ledgers.end(),
            [](const LedgerFile& a, const LedgerFile& b) {
              return a.pid() < b.pid();
            });
  std::stable_partition(list.ledgers.begin(), list.ledgers.end(),
                        [](const LedgerFile& ledger) { return ledger.live(); });
  return list;
}

std::vector<LedgerFile> DeadLedgersOfRun(uint64_t run_id,
                                         const std::string& directory) {
  std::vector<LedgerFile> ledgers;
  for (const std::string& path : LedgerPaths(ChooseDirectory(directory))) {
    absl::StatusOr<LedgerFile> ledger = OpenFile(path);
    if (ledger.ok() && ledger->header().process.run_id == run_id &&
        !ledger->live()) {
      ledgers.push_back(*std::move(ledger));
    }
  }
  return ledgers;
}

}  // namespace heapsift::cli

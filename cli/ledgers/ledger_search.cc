#include "cli/ledgers/ledger_search.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/options.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/running.h"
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

#include "cli/ledgers/targets.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "cli/ledgers/proc.h"
#include "cli/text.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

// A pid alone may have been used again.
using Birth = std::pair<uint64_t, int64_t>;

Birth BirthOf(const ListedProcess& process) {
  return process.header ? Birth(process.header->process.pid,
                                process.header->process.start_nanos)
                        : Birth(process.pid, process.start_nanos);
}

// Whether a dead process may have been running at `nanos`. Only a clean ending
// has its time on record.
bool LastedUntil(int64_t nanos, const ListedProcess& process) {
  const LedgerHeader& header = *process.header;
  return !header.ended_cleanly() ||
         (header.ending == Ending::kExit && header.LastSeenNanos() >= nanos);
}

// Knows parents from the kernel, and from ledgers for those that have died or
// been adopted.
class Genealogy {
 public:
  explicit Genealogy(std::vector<ListedProcess> profiled)
      : profiled_(std::move(profiled)) {
    for (const ListedProcess& process : profiled_) {
      if (process.resident_bytes != 0) running_[process.pid] = &process;
      if (!process.header || process.header->process.parent_pid == 0) continue;
      const ProcessIdentity& identity = process.header->process;
      forked_.emplace(Birth(identity.parent_pid, identity.parent_start_nanos),
                      &process);
    }
    for (const pid_t pid : ListProcesses()) {
      children_.emplace(StatusNumber(pid, "PPid").value_or(0), pid);
    }
  }

  std::vector<ListedProcess> Descendants(const ListedProcess& root) const {
    std::vector<ListedProcess> family = {root};
    std::set<std::pair<uint64_t, std::string>> seen = {{root.pid, root.path}};
    const auto add = [&](const ListedProcess& child) {
      if (seen.emplace(child.pid, child.path).second) family.push_back(child);
    };
    for (size_t i = 0; i < family.size(); ++i) {
      const ListedProcess parent = family[i];
      for (auto [next, end] = children_.equal_range(parent.pid);
           parent.resident_bytes != 0 && next != end; ++next) {
        const auto known = running_.find(next->second);
        if (known != running_.end()) {
          add(*known->second);
        } else if (const ListedProcess child =
                       ListingWithoutLedger(next->second);
                   child.resident_bytes != 0 && next->second != getpid()) {
          add(child);
        }
      }
      const auto [first, end] = forked_.equal_range(BirthOf(parent));
      int64_t last_fork = 0;
      for (auto next = first; next != end; ++next) {
        last_fork = std::max(last_fork, next->second->start_nanos);
      }
      for (auto next = first; next != end; ++next) {
        const ListedProcess& child = *next->second;
        if (child.live || (!root.live && LastedUntil(last_fork, child))) {
          add(child);
        }
      }
    }
    family.erase(family.begin());
    return family;
  }

 private:
  std::vector<ListedProcess> profiled_;
  std::map<uint64_t, const ListedProcess*> running_;
  std::multimap<uint64_t, pid_t> children_;
  std::multimap<Birth, const ListedProcess*> forked_;
};

// The program's own file may well be in the working directory.
bool IsOtherFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         access(path.c_str(), X_OK) != 0;
}

bool IsName(const std::string& target) {
  return target.find_first_not_of("0123456789") != std::string::npos &&
         target.find('/') == std::string::npos && !IsLedgerName(target) &&
         !target.ends_with(".pb.gz") && !IsOtherFile(target);
}

bool HasName(const ListedProcess& process, const std::string& name) {
  // The kernel's name is cut short, and a program may have changed it.
  constexpr size_t kLongestKernelName = 15;
  return process.program == name ||
         (process.resident_bytes != 0 &&
          ProgramNameOf(ProcDirectory(static_cast<pid_t>(process.pid))) ==
              name.substr(0, kLongestKernelName));
}

std::string TargetFor(const ListedProcess& process) {
  return process.resident_bytes != 0 ? std::to_string(process.pid)
                                     : process.path;
}

// Null unless one of them is the ancestor of all the others.
const ListedProcess* CommonAncestor(const std::vector<ListedProcess>& processes,
                                    const Genealogy& genealogy) {
  const ListedProcess& oldest = *std::ranges::min_element(
      processes, {}, [](const ListedProcess& process) {
        return std::pair(process.start_nanos, process.pid);
      });
  std::set<uint64_t> named;
  for (const ListedProcess& process : processes) named.insert(process.pid);
  // Start times come from two clocks, so the oldest is only a first guess.
  const auto parent =
      std::ranges::find(processes, oldest.parent_pid, &ListedProcess::pid);
  const ListedProcess& root = parent != processes.end() ? *parent : oldest;
  named.erase(root.pid);
  for (const ListedProcess& descendant : genealogy.Descendants(root))
    named.erase(descendant.pid);
  return named.empty() ? &root : nullptr;
}

absl::Status Ambiguity(const std::string& name,
                       const std::vector<ListedProcess>& named, bool is_tree) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> pids;
  for (size_t i = 0; i < std::min(named.size(), kMostShown); ++i) {
    pids.push_back(std::to_string(named[i].pid));
  }
  return absl::AbortedError(absl::StrCat(
      named.size(), " processes are called ", name, " (",
      absl::StrJoin(pids, ", "), named.size() > kMostShown ? ", ..." : "",
      "); give one's pid",
      is_tree ? ", or use --tree to take them as one service" : ""));
}

uint64_t PeakOf(const ListedProcess& process) {
  return process.header ? process.header->OwnPeakBytes() : 0;
}

// "pid 41, last seen 2026-05-04 10:32:07 with a peak of 1.2 GiB".
std::string DescribeDead(const ListedProcess& process) {
  return absl::StrCat(
      "pid ", process.pid, ", last seen ",
      absl::FormatTime("%Y-%m-%d %H:%M:%S",
                       absl::FromUnixNanos(process.header->LastSeenNanos()),
                       absl::LocalTimeZone()),
      ", with a peak of ",
      FormatBytes(static_cast<double>(process.header->totals.peak_bytes)));
}

// Each restart of a service leaves ledgers. These are of its last run: they
// share a first ancestor with the one that was seen last.
std::vector<ListedProcess> LastRunOf(std::vector<ListedProcess> dead) {
  std::map<Birth, Birth> parents;
  for (const ListedProcess& process : dead) {
    const ProcessIdentity& identity = process.header->process;
    if (identity.parent_pid == 0) continue;
    parents[BirthOf(process)] = {identity.parent_pid,
                                 identity.parent_start_nanos};
  }
  const auto founder = [&](const ListedProcess& process) {
    Birth birth = BirthOf(process);
    // Bounded, since ledgers may claim to be each other's parents.
    for (size_t i = 0; i < parents.size() && parents.contains(birth); ++i) {
      birth = parents.at(birth);
    }
    return birth;
  };
  const Birth last =
      founder(*std::ranges::max_element(dead, {}, [](const ListedProcess& one) {
        return one.header->LastSeenNanos();
      }));
  std::erase_if(dead, [&](const ListedProcess& process) {
    return founder(process) != last;
  });
  return dead;
}

// For whoever has restarted a swollen service, and now finds the new one.
std::string RemarkOnPredecessor(const std::string& name,
                                const ListedProcess& chosen,
                                const std::vector<ListedProcess>& dead) {
  if (dead.empty()) return "";
  const ListedProcess largest = std::ranges::max(LastRunOf(dead), {}, PeakOf);
  if (PeakOf(largest) <= PeakOf(chosen)) return "";
  return absl::StrCat("using the running ", name, ". A larger one has ended (",
                      DescribeDead(largest), "); give its pid to read that.");
}

// A header says whatever its owner likes, so it ranks only one user's ledgers.
absl::StatusOr<ResolvedName> ChooseAmongDead(
    const std::string& name, const std::vector<ListedProcess>& dead,
    const Genealogy& genealogy, bool tree) {
  if (dead.size() == 1) return ResolvedName{dead.front().path};
  const std::vector<ListedProcess> run = LastRunOf(dead);
  const ListedProcess* root = CommonAncestor(run, genealogy);
  const bool is_one_tree = root != nullptr && run.size() == dead.size();
  if (tree && is_one_tree) return ResolvedName{root->path};
  if (std::ranges::any_of(dead, [&](const ListedProcess& process) {
        return process.owner != dead.front().owner;
      })) {
    return Ambiguity(name, dead, is_one_tree);
  }
  const ListedProcess& chosen =
      tree && root != nullptr ? *root
                              : *std::ranges::max_element(run, {}, PeakOf);
  return ResolvedName{
      chosen.path,
      absl::StrCat(dead.size(), " dead processes are called ", name, "; using ",
                   DescribeDead(chosen), ". `heapsift ps ", ShellQuote(name),
                   "` lists the others.")};
}

}  // namespace

absl::StatusOr<ResolvedName> ResolveName(const std::string& target,
                                         const std::string& directory,
                                         bool tree) {
  if (!IsName(target)) return ResolvedName{target};
  Listing listing = ListProfiled(directory);
  std::vector<ListedProcess> live;
  std::vector<ListedProcess> dead;
  for (const ListedProcess& process : listing.processes) {
    if (HasName(process, target))
      (process.live ? live : dead).push_back(process);
  }
  if (live.empty() && dead.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no profiled process or ledger is called ", target,
                     "; `heapsift ps` lists them"));
  }
  const ListedProcess* chosen = live.size() == 1 ? live.data() : nullptr;
  if (chosen == nullptr) {
    const Genealogy genealogy(std::move(listing.processes));
    if (live.empty()) return ChooseAmongDead(target, dead, genealogy, tree);
    chosen = CommonAncestor(live, genealogy);
    if (chosen == nullptr || !tree) {
      return Ambiguity(target, live, chosen != nullptr);
    }
  }
  return ResolvedName{
      TargetFor(*chosen),
      RemarkOnPredecessor(target, std::ranges::max(live, {}, PeakOf), dead)};
}

std::vector<ListedProcess> DescendantsOf(const ListedProcess& root,
                                         const std::string& directory) {
  return Genealogy(ListProfiled(directory).processes).Descendants(root);
}

}  // namespace heapsift::cli

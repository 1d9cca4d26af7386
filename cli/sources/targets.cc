#include "cli/sources/targets.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "cli/sources/ledger_search.h"
#include "cli/system/proc.h"
#include "cli/text.h"
#include "profiler/format/header.h"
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

// Of one that has a ledger.
Birth ParentOf(const ListedProcess& process) {
  const LedgerHeader& header = *process.header;
  if (const v2::Descent descent = header.descent(); descent.parent_pid != 0)
    return {descent.parent_pid, descent.parent_start_ticks};
  return {header.process.parent_pid, header.process.parent_start_nanos};
}

// Children from before an attach know their parent by the kernel's clock, and
// later ones by its ledger's.
std::set<Birth> BirthsOf(const ListedProcess& process) {
  std::set<Birth> births = {BirthOf(process)};
  if (process.header && process.header->descent().start_ticks != 0)
    births.emplace(process.header->process.pid,
                   process.header->descent().start_ticks);
  return births;
}

// Knows parents from the kernel, and from ledgers for those that have died or
// been adopted.
class Genealogy {
 public:
  explicit Genealogy(std::vector<ListedProcess> profiled)
      : profiled_(std::move(profiled)) {
    for (const ListedProcess& process : profiled_) {
      if (process.resident_bytes != 0) running_[process.pid] = &process;
    }
    for (const ListedProcess& process : profiled_) {
      if (!process.header || ParentOf(process).first == 0) continue;
      forked_.emplace(ParentOf(process), &process);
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
      std::vector<const ListedProcess*> forked;
      for (const Birth& birth : BirthsOf(parent)) {
        for (auto [next, end] = forked_.equal_range(birth); next != end;
             ++next) {
          forked.push_back(next->second);
        }
      }
      const LastGeneration last_generation(parent, forked);
      for (const ListedProcess* child : forked) {
        // Copies are of an earlier moment, and so make a tree of their own.
        if (child->is_copy != root.is_copy) continue;
        if (child->live || child->is_copy ||
            (!root.live && last_generation.Has(*child)))
          add(*child);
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

// Profiled or not.
std::vector<ListedProcess> RunningNamed(const std::string& name) {
  std::vector<ListedProcess> named;
  for (const pid_t pid : ListProcesses()) {
    ListedProcess process = ListingWithoutLedger(pid);
    if (pid != getpid() && process.resident_bytes != 0 &&
        HasName(process, name))
      named.push_back(std::move(process));
  }
  return named;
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

uint64_t WorthOf(const ListedProcess& dead) {
  return dead.header->Worth(absl::GetCurrentTimeNanos());
}

// "pid 41 (exit, last seen 2026-05-04 10:32:07 UTC, peak 1.2 GiB)".
std::string DescribeDead(const ListedProcess& process) {
  return absl::StrCat(
      "pid ", process.pid, " (", EndedBy(process), ", last seen ",
      absl::FormatTime("%Y-%m-%d %H:%M:%S %Z",
                       absl::FromUnixNanos(process.header->LastSeenNanos()),
                       absl::LocalTimeZone()),
      ", peak ",
      FormatBytes(static_cast<double>(process.header->totals.peak_bytes)), ")");
}

// Stands for the parent of a dead process, if that left no ledger.
ListedProcess LostParent(Birth birth, const ListedProcess& child) {
  return {.pid = birth.first,
          .program = child.program,
          .start_nanos = birth.second};
}

// Dead namesakes. Each restart of a service leaves a run of them, which have
// one first ancestor.
class Runs {
 public:
  explicit Runs(const std::vector<ListedProcess>& dead) : dead_(dead) {
    for (const ListedProcess& process : dead) {
      if (ParentOf(process).first != 0) {
        parents_[BirthOf(process)] = ParentOf(process);
      }
      for (const Birth& birth : BirthsOf(process)) {
        if (birth != BirthOf(process)) parents_[birth] = BirthOf(process);
      }
    }
  }

  Birth FounderOf(const ListedProcess& process) const {
    Birth birth = BirthOf(process);
    // Bounded, since ledgers may claim to be each other's parents.
    for (size_t i = 0; i < parents_.size() && parents_.contains(birth); ++i) {
      birth = parents_.at(birth);
    }
    return birth;
  }

  // The largest of the last run, or else a larger one that was killed.
  const ListedProcess& Likeliest() const {
    const Birth last = FounderOf(*std::ranges::max_element(
        dead_, {},
        [](const ListedProcess& one) { return one.header->LastSeenNanos(); }));
    return *std::ranges::max_element(dead_, {}, [&](const ListedProcess& one) {
      return std::pair(FounderOf(one) == last || one.header->was_killed(),
                       WorthOf(one));
    });
  }

  // A header says whatever its owner likes, so one user must have a part in
  // every run. Nobody else knows a parent's birth to the nanosecond.
  bool HaveOneOwner() const {
    std::map<uid_t, std::set<Birth>> by_owner;
    std::set<Birth> all;
    for (const ListedProcess& process : dead_) {
      by_owner[process.owner].insert(FounderOf(process));
      all.insert(FounderOf(process));
    }
    return std::ranges::any_of(
        by_owner, [&](const auto& owned) { return owned.second == all; });
  }

 private:
  const std::vector<ListedProcess>& dead_;
  std::map<Birth, Birth> parents_;
};

// For whoever has restarted a swollen service, and now finds the new one.
std::string RemarkOnPredecessor(const std::string& name,
                                const std::vector<ListedProcess>& live,
                                const std::vector<ListedProcess>& dead) {
  if (dead.empty()) return "";
  const ListedProcess& ended = Runs(dead).Likeliest();
  for (const ListedProcess& process : live) {
    // A daemon's parent ends, but its heap lives on.
    if (process.header &&
        (process.header->totals.peak_bytes >= ended.header->totals.peak_bytes ||
         BirthsOf(ended).contains(ParentOf(process)))) {
      return "";
    }
  }
  return absl::StrCat("using the running ", name,
                      ". A larger one has ended: ", DescribeDead(ended),
                      ". Give its pid to read that.");
}

absl::StatusOr<ResolvedName> ChooseAmongDead(
    const std::string& name, const std::vector<ListedProcess>& dead,
    bool tree) {
  if (dead.size() == 1) return ResolvedName{dead.front().path};
  const Runs runs(dead);
  if (!runs.HaveOneOwner()) {
    return absl::AbortedError(absl::StrCat(
        "dead processes of different users are called ", name,
        "; give one's pid, which `heapsift ps ", ShellQuote(name), "` lists"));
  }
  const ListedProcess& chosen = runs.Likeliest();
  ResolvedName resolved = {chosen.path};
  const Birth founder = runs.FounderOf(chosen);
  const auto in_run = std::ranges::count_if(
      dead,
      [&](const ListedProcess& one) { return runs.FounderOf(one) == founder; });
  if (tree && in_run > 1) {
    if (const auto root = std::ranges::find(dead, founder, BirthOf);
        root != dead.end()) {
      resolved.target = root->path;
    } else {
      resolved.lost_parent = LostParent(founder, chosen);
    }
    if (std::cmp_equal(in_run, dead.size())) return resolved;
  }
  resolved.remark =
      absl::StrCat(dead.size(), " dead processes are called ", name, "; using ",
                   tree ? "the run of " : "", DescribeDead(chosen),
                   ". `heapsift ps ", ShellQuote(name), "` lists the others.");
  return resolved;
}

// For a pid that only the ledgers of its dead children have.
std::optional<ListedProcess> FindLostParent(const std::string& target,
                                            const std::string& directory) {
  pid_t pid = 0;
  // It may be a zombie.
  if (!absl::SimpleAtoi(target, &pid) || pid <= 0 ||
      ListingWithoutLedger(pid).resident_bytes != 0) {
    return std::nullopt;
  }
  std::optional<ListedProcess> parent;
  for (const ListedProcess& process : ListProfiled(directory).processes) {
    if (std::cmp_equal(process.pid, pid)) return std::nullopt;
    if (!process.live && std::cmp_equal(ParentOf(process).first, pid) &&
        (!parent || ParentOf(process).second > parent->start_nanos)) {
      parent = LostParent(ParentOf(process), process);
    }
  }
  return parent;
}

}  // namespace

LastGeneration::LastGeneration(const ListedProcess& parent,
                               std::span<const ListedProcess* const> children)
    : last_seen_(parent.header ? parent.header->LastSeenNanos() : 0) {
  for (const ListedProcess* child : children) {
    last_fork_ = std::max(last_fork_, child->start_nanos);
    last_seen_ = std::max(last_seen_, child->header->LastSeenNanos());
  }
}

bool LastGeneration::Has(const ListedProcess& child) const {
  const LedgerHeader& header = *child.header;
  // Only a clean ending has its time on record.
  if (!header.ended_cleanly()) return true;
  if (header.ending == Ending::kExec) return false;
  const auto between = [](int64_t from, int64_t to) {
    return static_cast<double>(to) - static_cast<double>(from);
  };
  // A reload starts the new workers before it ends the old ones. So one was
  // replaced if it outlasted the last fork by less than it had lived until
  // then, and by less than the service outlasted it.
  const double overlap = between(last_fork_, header.LastSeenNanos());
  return overlap >= 0 &&
         overlap >= std::min(between(child.start_nanos, last_fork_),
                             between(header.LastSeenNanos(), last_seen_));
}

absl::StatusOr<ResolvedName> ResolveName(const std::string& target,
                                         const std::string& directory,
                                         bool tree) {
  if (!IsName(target)) {
    return ResolvedName{
        target, "", tree ? FindLostParent(target, directory) : std::nullopt};
  }
  Listing listing = ListProfiled(directory);
  std::vector<ListedProcess> live;
  std::vector<ListedProcess> dead;
  for (const ListedProcess& process : listing.processes) {
    if (!process.is_copy && HasName(process, target))
      (process.live ? live : dead).push_back(process);
  }
  if (live.empty() && dead.empty()) live = RunningNamed(target);
  if (live.empty() && dead.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no process or ledger is called ", target,
                     "; `heapsift ps` lists those that are profiled"));
  }
  if (live.empty()) return ChooseAmongDead(target, dead, tree);
  const ListedProcess* chosen =
      live.size() == 1
          ? live.data()
          : CommonAncestor(live, Genealogy(std::move(listing.processes)));
  if (live.size() > 1 && (chosen == nullptr || !tree)) {
    return Ambiguity(target, live, chosen != nullptr);
  }
  return ResolvedName{TargetFor(*chosen),
                      RemarkOnPredecessor(target, live, dead)};
}

absl::StatusOr<pid_t> ResolveRunning(const std::string& target) {
  if (pid_t pid = 0; absl::SimpleAtoi(target, &pid)) {
    // It may be a thread's.
    const std::optional<uint64_t> process = StatusNumber(pid, "Tgid");
    if (!process) return absl::NotFoundError("no such process: " + target);
    return static_cast<pid_t>(*process);
  }
  const std::vector<ListedProcess> named = RunningNamed(target);
  if (named.empty())
    return absl::NotFoundError("no running process is called " + target);
  if (named.size() > 1) return Ambiguity(target, named, /*is_tree=*/false);
  return static_cast<pid_t>(named.front().pid);
}

std::vector<ListedProcess> KilledChildrenOf(const ListedProcess& parent,
                                            const std::string& directory) {
  std::vector<ListedProcess> killed;
  ForEachLedgerIn(directory, [&](const std::string& /*path*/,
                                 const absl::StatusOr<LedgerFile>& ledger) {
    if (!ledger.ok() || ledger->live() || !ledger->header().was_killed())
      return;
    ListedProcess child = ListingOf(*ledger);
    if (child.was_killed() && BirthsOf(parent).contains(ParentOf(child)))
      killed.push_back(std::move(child));
  });
  std::ranges::sort(killed, {}, [](const ListedProcess& child) {
    return child.header->LastSeenNanos();
  });
  return killed;
}

std::vector<ListedProcess> DescendantsOf(const ListedProcess& root,
                                         const std::string& directory) {
  return Genealogy(ListProfiled(directory).processes).Descendants(root);
}

}  // namespace heapsift::cli

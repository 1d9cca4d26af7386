#include "cli/ledgers/targets.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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
      const bool was_killed =
          !child.live && child.header->ending == Ending::kUnknown;
      if ((child.live || (was_killed && !root.live)) &&
          seen.emplace(child.pid, child.path).second) {
        family.push_back(child);
      }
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
      for (auto [next, end] = forked_.equal_range(BirthOf(parent)); next != end;
           ++next) {
        add(*next->second);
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

}  // namespace

absl::StatusOr<std::string> ResolveName(const std::string& target,
                                        const std::string& directory,
                                        bool tree) {
  if (!IsName(target)) return target;
  Listing listing = ListProfiled(directory);
  std::vector<ListedProcess> named;
  for (const ListedProcess& process : listing.processes) {
    if (HasName(process, target) &&
        (named.empty() || named.front().live == process.live)) {
      named.push_back(process);
    }
  }
  if (named.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no profiled process or ledger is called ", target,
                     "; `heapsift ps` lists them"));
  }
  if (named.size() == 1) return TargetFor(named.front());
  const ListedProcess* root =
      CommonAncestor(named, Genealogy(std::move(listing.processes)));
  if (root != nullptr && tree) return TargetFor(*root);
  constexpr size_t kMostShown = 8;
  std::vector<std::string> pids;
  for (size_t i = 0; i < std::min(named.size(), kMostShown); ++i) {
    pids.push_back(std::to_string(named[i].pid));
  }
  return absl::AbortedError(absl::StrCat(
      named.size(), " processes are called ", target, " (",
      absl::StrJoin(pids, ", "), named.size() > kMostShown ? ", ..." : "",
      "); give one's pid",
      root != nullptr ? ", or use --tree to take them as one service" : ""));
}

std::vector<ListedProcess> DescendantsOf(const ListedProcess& root,
                                         const std::string& directory) {
  return Genealogy(ListProfiled(directory).processes).Descendants(root);
}

}  // namespace heapsift::cli

#include "cli/system/oom_kills.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "base/system.h"
#include "cli/system/cgroup.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

// The inode of the one in which the kernel's log gives pids.
constexpr uint64_t kFirstPidNamespace = 0xEFFFFFFC;
constexpr size_t kLongestTaskName = 15;

// In seconds. A boot's time moves only if the clock is set, or the machine
// sleeps. Its ledgers then pass for another boot's, which is the safe mistake.
constexpr double kBootTimeError = 5;
// The log's clock starts apart from the monotonic one, and drifts from it.
constexpr double kLogClockError = 2;
constexpr double kLogClockDrift = 1e-4;
// A ledger stands still while its process allocates nothing. These are how long
// after its last time a kill still points to it: strongly, and at all.
constexpr double kAtOnce = 5;
constexpr double kSoon = 120;
// The part by which two readings of one process's RSS may differ.
constexpr double kResidentError = 0.2;

// Floating point, since a ledger may claim any times.
double InSeconds(int64_t nanos) {
  return static_cast<double>(nanos) / kNanosPerSecond;
}

// Compares the log's kills with what a ledger says of its process.
class Deceased {
 public:
  Deceased(const LedgerHeader& header, const std::string& cgroup_lines,
           const OomWitnesses& witnesses)
      : header_(header),
        cgroup_(ParseMemoryCgroup(cgroup_lines)),
        witnesses_(witnesses),
        last_seen_nanos_(std::max({header.process.start_monotonic_nanos,
                                   header.totals.last_sample_monotonic_nanos,
                                   header.kernel.look_monotonic_nanos})),
        clock_error_(kLogClockError +
                     kLogClockDrift * InSeconds(last_seen_nanos_)) {}

  bool IsOfThisBoot() const {
    return std::abs(InSeconds(header_.process.start_nanos) -
                    InSeconds(header_.process.start_monotonic_nanos) -
                    InSeconds(witnesses_.boot_nanos)) <= kBootTimeError;
  }

  std::optional<OomKill> FindInLog() const {
    const LoggedKill* kill = HasKernelsPid() ? FindByPid() : FindByLikeness();
    if (kill == nullptr) return std::nullopt;
    return OomKill{
        .witness = OomKill::kKernelLog,
        .by_cgroup = kill->by_cgroup,
        .limit = kill->limit,
        .resident = kill->resident,
        .monotonic_nanos = std::max(last_seen_nanos_, Monotonic(kill->nanos))};
  }

  // Whether the log would name it if it had been killed, and does not.
  bool IsClearedByLog() const {
    const std::optional<int64_t> since = witnesses_.log.whole_since_nanos;
    return HasKernelsPid() && since &&
           (*since == 0 || SecondsAfterLastSeen(*since) < -clock_error_) &&
           FirstWithItsPid() == nullptr;
  }

  bool HasCgroupCountedAKill() const {
    const v2::Kernel& last = header_.kernel;
    if (!cgroup_ || last.oom_kills_plus_one == 0) return false;
    // Its path is from the root of its own cgroup namespace. If it was in
    // another container, that path may lead us to another cgroup.
    const bool is_neighbour =
        header_.process.pid_namespace == witnesses_.pid_namespace;
    const bool is_root = cgroup_->path == "/";
    if (is_root && !is_neighbour) return false;
    const std::optional<CgroupKills> now =
        ReadCgroupKills(*cgroup_, witnesses_.mounts);
    if (!now || now->count < last.oom_kills_plus_one) return false;
    return (is_neighbour && !is_root) || now->limits.contains(last.limit) ||
           (now->limits.empty() && last.limit == 0);
  }

 private:
  bool HasKernelsPid() const {
    return header_.process.pid_namespace == kFirstPidNamespace;
  }

  int64_t Monotonic(int64_t log_nanos) const {
    return std::llround(static_cast<double>(log_nanos) *
                        witnesses_.monotonic_per_log_time);
  }

  double SecondsAfterLastSeen(int64_t log_nanos) const {
    return InSeconds(Monotonic(log_nanos)) - InSeconds(last_seen_nanos_);
  }

  bool IsWithin(double seconds, const LoggedKill& kill) const {
    const double delay = SecondsAfterLastSeen(kill.nanos);
    return -clock_error_ <= delay && delay <= seconds + clock_error_;
  }

  bool HasItsName(const LoggedKill& kill) const {
    const char* program = header_.process.program;
    return kill.name ==
           absl::string_view(program, strnlen(program, kLongestTaskName));
  }

  bool IsItsSize(uint64_t resident) const {
    const auto last = static_cast<double>(header_.kernel.resident);
    const auto other = static_cast<double>(resident);
    return last != 0 &&
           std::abs(last - other) <= kResidentError * std::max(last, other);
  }

  enum class Likeness : uint8_t { kDifferent, kUnknown, kSame };

  // The log has the whole path, and a namespace shows only the end of it.
  Likeness CompareCgroups(const LoggedKill& kill) const {
    if (!cgroup_ || kill.cgroup.empty() ||
        absl::StartsWith(cgroup_->path, "/..")) {
      return Likeness::kUnknown;
    }
    if (cgroup_->path != "/") {
      if (absl::EndsWith(kill.cgroup, cgroup_->path)) return Likeness::kSame;
      if (!kill.with_group) return Likeness::kDifferent;
      if (absl::StartsWith(cgroup_->path, kill.cgroup + "/"))
        return Likeness::kSame;
    }
    return kill.limit == header_.kernel.limit ? Likeness::kSame
                                              : Likeness::kUnknown;
  }

  // Any later one is of a process that got the pid after it.
  const LoggedKill* FirstWithItsPid() const {
    for (const LoggedKill& kill : witnesses_.log.kills) {
      if (kill.pid == header_.process.pid && IsWithin(INFINITY, kill))
        return &kill;
    }
    return nullptr;
  }

  // The pid may have been reused, so two more signs must agree. No one sign is
  // required: a process may rename itself, lie idle, or grow unseen.
  const LoggedKill* FindByPid() const {
    const LoggedKill* kill = FirstWithItsPid();
    if (kill == nullptr) return nullptr;
    const Likeness cgroups = CompareCgroups(*kill);
    const int signs = HasItsName(*kill) + IsItsSize(kill->resident) +
                      IsWithin(kSoon, *kill) +
                      (cgroups == Likeness::kSame && IsWithin(kAtOnce, *kill));
    return cgroups != Likeness::kDifferent && signs >= 2 ? kill : nullptr;
  }

  // Without a pid every sign must agree, and fit no other process.
  const LoggedKill* FindByLikeness() const {
    std::vector<const LoggedKill*> alike;
    for (const LoggedKill& kill : witnesses_.log.kills) {
      if (HasItsName(kill) && IsItsSize(kill.resident) &&
          IsWithin(kSoon, kill) &&
          CompareCgroups(kill) != Likeness::kDifferent) {
        alike.push_back(&kill);
      }
    }
    if (alike.size() != 1) return nullptr;
    const LoggedKill& kill = *alike[0];
    // Drift must not let it inherit the kill of the process that it replaced.
    const bool is_certain =
        CompareCgroups(kill) == Likeness::kSame &&
        SecondsAfterLastSeen(kill.nanos) >= -kLogClockError &&
        std::ranges::none_of(kill.namesakes,
                             [&](uint64_t size) { return IsItsSize(size); });
    return is_certain ? &kill : nullptr;
  }

  const LedgerHeader& header_;
  const std::optional<CgroupName> cgroup_;
  const OomWitnesses& witnesses_;
  const int64_t last_seen_nanos_;
  const double clock_error_;  // In seconds.
};

}  // namespace

std::optional<OomKill> FindOomKill(const LedgerHeader& header,
                                   const std::string& cgroup_lines) {
  // The log knows no time namespace.
  const int64_t offset = MonotonicOffsetNanos("/proc/self");
  const int64_t now = ClockNanos(CLOCK_MONOTONIC) - offset;
  const int64_t raw = ClockNanos(CLOCK_MONOTONIC_RAW) - offset;
  return FindOomKill(
      header, cgroup_lines,
      {.boot_nanos = ClockNanos(CLOCK_REALTIME) - now,
       .monotonic_per_log_time = raw > 0 ? InSeconds(now) / InSeconds(raw) : 1,
       .pid_namespace = OwnPidNamespace(),
       .log = ParseOomLog(ReadKernelLog(), RealPageSize()),
       .mounts = {ReadText("/proc/self/mountinfo").value_or("")}});
}

std::optional<OomKill> FindOomKill(const LedgerHeader& header,
                                   const std::string& cgroup_lines,
                                   const OomWitnesses& witnesses) {
  const Deceased process(header, cgroup_lines, witnesses);
  if (header.ended_cleanly() || !process.IsOfThisBoot()) return std::nullopt;
  if (std::optional<OomKill> kill = process.FindInLog()) return kill;
  if (process.IsClearedByLog() || !process.HasCgroupCountedAKill())
    return std::nullopt;
  return OomKill{.witness = OomKill::kCgroupCount};
}

}  // namespace heapsift::cli

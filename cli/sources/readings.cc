#include "cli/sources/readings.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <thread>

#include "base/system.h"
#include "cli/system/proc.h"

namespace heapsift::cli {

std::vector<KernelReading> RecordedReadings(const Snapshot& snapshot) {
  using Record = v2::HistoryRecord;
  constexpr double kMissing = -1;
  std::map<int64_t, KernelReading> by_time;
  for (const Snapshot::HistoryPoint& point : snapshot.history) {
    if (point.site_id < Record::kAnonymous) continue;
    KernelReading& reading =
        by_time
            .try_emplace(point.monotonic_nanos,
                         KernelReading{point.monotonic_nanos, kMissing,
                                       kMissing, kMissing})
            .first->second;
    (point.site_id == Record::kResident ? reading.resident
     : point.site_id == Record::kHeld   ? reading.held
                                        : reading.anonymous) =
        static_cast<double>(point.live_bytes);
  }
  if (const v2::Kernel& last = snapshot.header.kernel; last.resident != 0) {
    by_time[last.look_monotonic_nanos] = {
        last.look_monotonic_nanos, static_cast<double>(last.resident),
        static_cast<double>(last.held), static_cast<double>(last.anonymous),
        static_cast<double>(last.peak_resident)};
  }
  std::vector<KernelReading> readings;
  for (const auto& [time, reading] : by_time) {
    // The process may have been writing it.
    if (std::min({reading.resident, reading.held, reading.anonymous}) >= 0)
      readings.push_back(reading);
  }
  // No history has more, unless it is damaged.
  constexpr ptrdiff_t kMostReadings = 512;
  readings.erase(
      readings.begin(),
      readings.end() - std::min(kMostReadings, std::ssize(readings)));
  return readings;
}

std::optional<KernelReading> ReadKernel(uint64_t pid) {
  const std::string proc = ProcDirectory(static_cast<pid_t>(pid));
  KeyedNumbers status = ReadKeyedNumbers(proc + "/status");
  if (!status.contains("VmRSS")) return std::nullopt;
  // Older kernels do not divide RSS.
  const auto anonymous = static_cast<double>(
      status[status.contains("RssAnon") ? "RssAnon" : "VmRSS"] +
      status["VmSwap"]);
  return KernelReading{ClockNanos(CLOCK_MONOTONIC) -
                           MonotonicOffsetNanos("/proc/self") +
                           MonotonicOffsetNanos(proc),
                       static_cast<double>(status["VmRSS"]),
                       anonymous + static_cast<double>(status["RssShmem"]),
                       anonymous, static_cast<double>(status["VmHWM"])};
}

Watcher::Look Watcher::LookAt(const Capture& capture) {
  Look look;
  if (capture.accounts) {
    look.parts = capture.accounts->parts;
    look.shared_since_fork = capture.accounts->shared_since_fork;
  }
  for (const Process& process : capture.processes) {
    if (!process.resident_bytes || process.readings.empty()) continue;
    look.monotonic_nanos =
        std::max(look.monotonic_nanos, process.readings.back().monotonic_nanos);
    look.resident += process.readings.back().resident;
    for (size_t i = 0; process.accounts && i < process.details.size(); ++i) {
      const Site& site = process.sites[i];
      if (site.live.bytes == 0) continue;
      look.sites[{process.pid, site.id}] = {
          static_cast<double>(site.live.bytes),
          process.details[i].use.resident};
    }
  }
  return look;
}

// As in a ledger, old readings thin out.
void Watcher::Keep(const Process& process, const KernelReading& reading) {
  constexpr int64_t kReadingsInAnAge = 32;
  std::vector<KernelReading>& kept = readings_[KeyOf(process)];
  kept.push_back(reading);
  for (size_t i = 1; i + 1 < kept.size(); ++i) {
    if (kReadingsInAnAge / 2 *
            (kept[i + 1].monotonic_nanos - kept[i - 1].monotonic_nanos) <
        reading.monotonic_nanos - kept[i].monotonic_nanos)
      kept.erase(kept.begin() + static_cast<ptrdiff_t>(i));
  }
}

void Watcher::Remember(const Capture& capture) {
  auto earlier = std::exchange(readings_, {});
  for (const Process& process : capture.processes) {
    if (!process.resident_bytes || process.readings.empty()) continue;
    readings_.insert(earlier.extract(KeyOf(process)));
    Keep(process, process.readings.back());
  }
  if (capture.accounts || !last_look_ || !last_look_->parts)
    last_look_ = LookAt(capture);
}

void Watcher::Watch(const Capture& capture) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kStep(100);
  constexpr std::chrono::seconds kIfStill(1);
  constexpr std::chrono::milliseconds kIfRising(2500);
  // The kernel's count is exact only to some pages for each core.
  constexpr double kLeastRise = 64 << 10;
  Remember(capture);
  // Without a ledger, the watch is all the history that there is.
  const bool is_all = !capture.first_recorded().has_ledger();
  const Clock::time_point start = Clock::now();
  for (double rise = 0; Clock::now() - start <
                        (is_all || rise > kLeastRise ? kIfRising : kIfStill);) {
    std::this_thread::sleep_for(kStep);
    rise = 0;
    for (const Process& process : capture.processes) {
      if (!readings_.contains(KeyOf(process))) continue;
      if (const std::optional<KernelReading> now = ReadKernel(process.pid)) {
        Keep(process, *now);
        rise += std::max(now->resident - process.readings.back().resident, 0.0);
      }
    }
  }
}

void Watcher::Complete(Capture& capture) const {
  if (!last_look_ || !capture.root().resident_bytes) return;
  const Look look = LookAt(capture);
  capture.watch = {
      static_cast<double>(look.monotonic_nanos - last_look_->monotonic_nanos) /
          kNanosPerSecond,
      look.resident - last_look_->resident};
  if (look.parts && last_look_->parts) {
    std::ranges::transform(*look.parts, *last_look_->parts,
                           capture.watch->changes.emplace().begin(),
                           std::minus());
    cli::Watch& watch = *capture.watch;
    // A sum of RSS has a shared page once for each process.
    if (capture.processes.size() > 1) watch.change = watch.ChangeOfParts();
    // Less is shared after an exit or an unmapping too, but the total falls.
    // Files are left out of that, since the kernel may drop them meanwhile.
    watch.copied = std::max(
        std::min(watch.ChangeOfParts() - (*watch.changes)[kFiles],
                 last_look_->shared_since_fork - look.shared_since_fork),
        0.0);
  }
  for (Process& process : capture.processes) {
    if (const auto own = readings_.find(KeyOf(process));
        own != readings_.end()) {
      process.readings.insert(process.readings.end(), own->second.begin(),
                              own->second.end());
      std::ranges::stable_sort(process.readings, {},
                               &KernelReading::monotonic_nanos);
    }
    for (size_t i = 0; i < process.details.size(); ++i) {
      const std::pair key(process.pid, process.sites[i].id);
      if (!look.sites.contains(key) || !last_look_->sites.contains(key))
        continue;
      const Sizes& now = look.sites.at(key);
      const Sizes& then = last_look_->sites.at(key);
      process.details[i].newly_touched =
          std::max(now.resident - then.resident -
                       2 * std::abs(now.requested - then.requested),
                   0.0);
    }
  }
}

}  // namespace heapsift::cli

#include "profiler/ledger/dead_ledgers.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include <algorithm>
#include <tuple>

#include "base/byte_source.h"
#include "base/file.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift {
namespace {

// The first places go to the killed, and the next to the large, however they
// ended. The rest go to the newest, which someone may be about to read.
constexpr size_t kPlacesForKilled = 12;
constexpr size_t kPlacesForLarge = 6;

// Unsigned, since a ledger may claim any values.
uint64_t Excess(uint64_t value, uint64_t base) {
  return value > base ? value - base : 0;
}

// Nothing records the time of a kill, so the last sample stands in for it.
uint64_t LastActiveNanos(const LedgerHeader& header) {
  return header.process.start_nanos +
         Excess(header.totals.last_sample_monotonic_nanos,
                header.process.start_monotonic_nanos);
}

// The peak heap, fading by the day so that old giants give way. A child gets
// credit for no more than it allocated itself.
uint64_t Worth(const LedgerHeader& header, int64_t now) {
  constexpr uint64_t kDay = kNanosPerSecond * 3600 * 24;
  const uint64_t own =
      Excess(header.totals.allocated_bytes, header.process.inherited_bytes);
  return std::min(header.totals.peak_bytes, own) /
         (1 + Excess(now, LastActiveNanos(header)) / kDay);
}

}  // namespace

DeadLedgers::DeadLedgers(const char* directory, uid_t user)
    : directory_(directory), user_(user), now_(ClockNanos(CLOCK_REALTIME)) {}

bool DeadLedgers::Meet(std::string_view name) {
  Entry entry{};
  if (!IsLedgerName(name) || name.size() >= entry.name.size() ||
      name.find('/') != std::string_view::npos) {
    return false;
  }
  std::copy(name.begin(), name.end(), entry.name.begin());
  // Or it would compete with itself, and the loser be removed.
  if (std::ranges::count(entries_, entry.name, &Entry::name) != 0) return false;
  const Path path(directory_, "/", name);
  const File file =
      File::Open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (!file.Stat(status) || !S_ISREG(status.st_mode) ||
      status.st_uid != user_) {
    return false;
  }
  LedgerHeader header{};
  const ReadStatus read = ReadLedgerHeader(FileSource(file), header);
  // A file with no header yet may be one that is about to be locked.
  const bool just_made =
      read != ReadStatus::kOk && now_ / kNanosPerSecond - status.st_ctime < 60;
  if (read == ReadStatus::kNewerFormat || just_made ||
      LedgerIsLive(file, header)) {
    return true;
  }
  if (read != ReadStatus::kOk || header.exited()) {
    RemoveFile(path.c_str());
    return false;
  }
  entry.bytes = status.st_blocks * uint64_t{512};
  entry.worth = Worth(header, now_);
  entry.last_active_nanos = LastActiveNanos(header);
  entry.killed = header.ending == Ending::kUnknown;
  entries_.push_back(entry);
  return false;
}

bool DeadLedgers::AreAllAmong(const KeptNames& names) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    return std::ranges::count(names, entry.name) != 0;
  });
}

// On a small file system, the dead must leave room for the living to grow.
uint64_t DeadLedgers::MostBytes() const {
  constexpr uint64_t kMostBytes = 128 << 20;
  struct statfs system {};
  if (Syscall(SYS_statfs, directory_, &system) != 0 || system.f_blocks == 0) {
    return kMostBytes;
  }
  return std::min<uint64_t>(kMostBytes, system.f_blocks * system.f_bsize / 4);
}

KeptNames DeadLedgers::Trim() {
  KeptNames names{};
  if (entries_.empty()) return names;
  const uint64_t most_bytes = MostBytes();
  size_t kept = 0;
  uint64_t bytes = 0;
  const auto fill = [&](size_t places, auto rank) {
    std::sort(
        entries_.begin(), entries_.end(),
        [&](const Entry& a, const Entry& b) { return rank(a) > rank(b); });
    for (Entry& entry : entries_) {
      // The best one stays however large it is, and leaves room for others.
      const uint64_t cost =
          kept == 0 ? std::min(entry.bytes, most_bytes / 2) : entry.bytes;
      if (entry.keep || kept == places || bytes + cost > most_bytes) continue;
      entry.keep = true;
      names[kept++] = entry.name;
      bytes += cost;
    }
  };
  // The names settle ties, so that processes that trim at once agree.
  fill(kPlacesForKilled, [](const Entry& entry) {
    return std::tie(entry.killed, entry.worth, entry.last_active_nanos,
                    entry.name);
  });
  fill(kPlacesForKilled + kPlacesForLarge, [](const Entry& entry) {
    return std::tie(entry.worth, entry.last_active_nanos, entry.name);
  });
  fill(kMostDeadLedgers, [](const Entry& entry) {
    return std::tie(entry.last_active_nanos, entry.name);
  });
  for (const Entry& entry : entries_) {
    if (entry.keep) continue;
    RemoveFile(Path(directory_, "/", entry.name.data()).c_str());
  }
  return names;
}

}  // namespace heapsift

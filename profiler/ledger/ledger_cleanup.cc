#include "profiler/ledger/ledger_cleanup.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "base/byte_source.h"
#include "base/file.h"
#include "base/scratch.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift {
namespace {

// Under the promised 32, since processes that are live now may die before the
// next clean-up.
constexpr size_t kMostKept = 24;
// The rest of the places go to the newest, which someone may be about to read.
constexpr size_t kMostKeptByWorth = 16;
constexpr uint64_t kMostBytes = 128 << 20;

struct DeadLedger {
  char name[64];
  uint64_t bytes;
  int64_t start_nanos;
  int worth;
  bool keep;
};

// Roughly the logarithm of (bytes allocated * time alive / age). A child gets
// no credit for the heap that it inherited.
int Worth(const LedgerHeader& header, int64_t now) {
  const auto log = [](uint64_t later, uint64_t earlier, uint64_t unit) {
    return static_cast<int>(
        std::bit_width(later > earlier ? (later - earlier) / unit : 0));
  };
  constexpr uint64_t kMillisecond = kNanosPerSecond / 1000;
  constexpr uint64_t kHour = 3600 * kNanosPerSecond;
  return log(header.totals.allocated_bytes, header.process.inherited_bytes, 1) +
         log(header.totals.last_sample_monotonic_nanos,
             header.process.start_monotonic_nanos, 100 * kMillisecond) *
             2 -
         log(now, header.process.start_nanos, kHour);
}

void Consider(const char* directory, std::string_view name, uid_t user,
              int64_t now, ScratchVector<DeadLedger>& dead) {
  DeadLedger ledger{};
  if (!IsLedgerName(name) || name.size() >= sizeof ledger.name) return;
  const Path path(directory, "/", name);
  const File file =
      File::Open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (!file.Stat(status) || !S_ISREG(status.st_mode) || status.st_uid != user) {
    return;
  }
  LedgerHeader header{};
  const ReadStatus read = ReadLedgerHeader(FileSource(file), header);
  // A file with no header yet may be one that is about to be locked.
  const bool just_made =
      read != ReadStatus::kOk && now / kNanosPerSecond - status.st_ctime < 60;
  if (read == ReadStatus::kNewerFormat || just_made ||
      LedgerIsLive(file, header)) {
    return;
  }
  if (read != ReadStatus::kOk || header.exited()) {
    RemoveFile(path.c_str());
    return;
  }
  std::copy(name.begin(), name.end(), ledger.name);
  ledger.bytes = status.st_blocks * uint64_t{512};
  ledger.start_nanos = header.process.start_nanos;
  ledger.worth = Worth(header, now);
  dead.push_back(ledger);
}

}  // namespace

void RemoveSurplusLedgers(const char* directory) {
  const auto user = static_cast<uid_t>(Syscall(SYS_geteuid));
  const int64_t now = ClockNanos(CLOCK_REALTIME);
  ScratchVector<DeadLedger> dead;
  ForEachName(directory, [&](std::string_view name) {
    Consider(directory, name, user, now, dead);
  });

  size_t kept = 0;
  uint64_t bytes = 0;
  const auto keep_first = [&](size_t most, auto rank) {
    std::sort(dead.begin(), dead.end(),
              [&](const DeadLedger& a, const DeadLedger& b) {
                return rank(a) > rank(b);
              });
    for (DeadLedger& ledger : dead) {
      // The best one stays even if it alone is too large.
      if (ledger.keep || kept == most ||
          (kept > 0 && bytes + ledger.bytes > kMostBytes)) {
        continue;
      }
      ledger.keep = true;
      ++kept;
      bytes += ledger.bytes;
    }
  };
  keep_first(kMostKeptByWorth, [](const DeadLedger& ledger) {
    return std::tuple(ledger.worth, ledger.start_nanos);
  });
  keep_first(kMostKept,
             [](const DeadLedger& ledger) { return ledger.start_nanos; });
  for (const DeadLedger& ledger : dead) {
    if (!ledger.keep) RemoveFile(Path(directory, "/", ledger.name).c_str());
  }
}

}  // namespace heapsift

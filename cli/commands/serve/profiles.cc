#include "cli/commands/serve/profiles.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/system.h"
#include "cli/profiles/profile_output.h"
#include "cli/service/encoding.h"
#include "cli/service/service.h"
#include "cli/text.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/snapshot/difference.h"

namespace heapsift::cli {
namespace {

bool IsSameProcess(const ProcessIdentity& a, const ProcessIdentity& b) {
  return a.pid == b.pid && a.start_nanos == b.start_nanos;
}

// Parca adds up profiles of one time, and Pyroscope refuses old ones. So even
// that of a dead process is of the present.
ProfileView ForScrapers(ProfileView view) {
  view.for_scrapers = true;
  view.time_nanos = ClockNanos(CLOCK_REALTIME);
  return view;
}

}  // namespace

Profiles::Profiles(Processes& processes)
    : processes_(processes), names_({.readable = true, .warn = PrintMessage}) {}

absl::StatusOr<std::string> Profiles::Fetch(ProfileKind kind,
                                            const Query& query) {
  if (kind == ProfileKind::kPeak && (query.seconds != 0 || query.older_than)) {
    return absl::InvalidArgumentError(
        absl::StrCat(query.older_than ? "older_than" : "seconds",
                     " works with heap and allocs, not with peak"));
  }
  absl::StatusOr<Turns::Turn> turn = turns_.Take();
  if (!turn.ok()) return turn.status();
  const absl::StatusOr<SharedLedger> found = processes_.Find(query.pid);
  if (!found.ok()) return found.status();
  const LedgerFile& ledger = **found;

  Snapshot snapshot;
  absl::Status status =
      ledger.TakeSnapshot(snapshot, {.samples = query.older_than.has_value()});
  if (!status.ok()) return status;
  ProfileView view = MakeProfileView(ledger, snapshot);
  if (query.seconds != 0) {
    status = TakeDifference(ledger, query, turn, snapshot, view);
  }
  std::string note;
  if (query.older_than)
    status = KeepOnlyOlder(*query.older_than, snapshot, view, note);
  if (!status.ok()) return status;
  view = ForScrapers(view);
  view.at_peak = kind == ProfileKind::kPeak;
  view.prefer_allocated = kind == ProfileKind::kAllocs;

  const auto names = names_.NameFrames(ledger, snapshot);
  if (!names.ok()) return names.status();
  ScratchVector<char> encoded;
  if (query.debug != 0 ? EncodeText(snapshot, names->get(), view, encoded)
                       : EncodePprof(snapshot, **names, view, encoded)) {
    return std::string(View(encoded));
  }
  return absl::ResourceExhaustedError("out of memory while encoding");
}

absl::StatusOr<std::string> Profiles::FetchMappings(const Query& query) {
  if (query.seconds != 0 || query.debug != 0 || query.older_than) {
    return absl::InvalidArgumentError(
        "mappings takes neither seconds nor debug nor older_than");
  }
  const absl::StatusOr<Turns::Turn> page_turn = page_turns_.Take();
  if (!page_turn.ok()) return page_turn.status();
  const absl::StatusOr<Turns::Turn> turn = turns_.Take();
  if (!turn.ok()) return turn.status();
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(query.pid);
  if (!ledger.ok()) return ledger.status();
  absl::StatusOr<Reading> reading =
      Service(*ledger).Read(Depth::kPages, names_);
  if (!reading.ok()) return reading.status();
  ProfileView view = ForScrapers(ViewOf(*reading));
  KeepOnlyRegions(*reading, view);
  return EncodeReading(*reading, view);
}

absl::Status Profiles::TakeDifference(const LedgerFile& ledger,
                                      const Query& query,
                                      absl::StatusOr<Turns::Turn>& turn,
                                      Snapshot& snapshot, ProfileView& view) {
  const int64_t start = ClockNanos(CLOCK_MONOTONIC);
  const Baseline baseline(snapshot);
  const ProcessIdentity process = snapshot.header.process;
  snapshot = {};  // The stacks need not be held during the wait.
  turn->reset();
  absl::Status status = Wait(query.seconds);
  if (!status.ok()) return status;
  turn = turns_.Take();
  if (!turn.ok()) return turn.status();
  status = ledger.TakeSnapshot(snapshot);
  if (!status.ok()) return status;

  const absl::StatusOr<SharedLedger> current = processes_.Find(query.pid);
  const bool replaced = current.ok() && (*current)->live() &&
                        IdentityOf(**current) != IdentityOf(ledger);
  // A file that is overwritten in place keeps its identity.
  if (replaced || !IsSameProcess(process, snapshot.header.process)) {
    return absl::AbortedError(absl::StrFormat(
        "the ledger of pid %d was replaced during the wait; try again",
        ledger.pid()));
  }
  if (!baseline.SubtractAllocated(snapshot) ||
      !baseline.SubtractLive(snapshot)) {
    return absl::ResourceExhaustedError("out of memory while comparing");
  }
  view = MakeProfileView(ledger, snapshot);
  view.duration_nanos = ClockNanos(CLOCK_MONOTONIC) - start;
  view.resident_bytes = 0;  // It cannot be compared with a difference.
  return absl::OkStatus();
}

absl::Status Profiles::Wait(uint64_t seconds) {
  const absl::MutexLock lock(&mutex_);
  if (waiting_ == kMaxWaitingRequests) {
    return absl::UnavailableError(absl::StrFormat(
        "%d requests with seconds are waiting already; try again later",
        kMaxWaitingRequests));
  }
  ++waiting_;
  mutex_.AwaitWithTimeout(absl::Condition(&stopping_), absl::Seconds(seconds));
  --waiting_;
  return stopping_ ? absl::UnavailableError("the server is stopping")
                   : absl::OkStatus();
}

void Profiles::StopWaiting() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

std::string Profiles::Symbols(uint64_t pid,
                              const std::vector<uint64_t>& addresses) {
  const absl::StatusOr<Turns::Turn> turn = turns_.Take();
  if (!turn.ok()) return "";
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(pid);
  Snapshot snapshot;
  if (!ledger.ok() || !(*ledger)->TakeSnapshot(snapshot).ok()) return "";
  const std::vector<std::string> names =
      names_.NameAddresses(**ledger, snapshot, addresses);
  std::string lines;
  for (size_t i = 0; i < addresses.size(); ++i) {
    // pprof would take an empty name for a function's.
    if (names[i].empty()) continue;
    absl::StrAppendFormat(&lines, "0x%x\t%s\n", addresses[i],
                          PlainText(names[i]));
  }
  return lines;
}

}  // namespace heapsift::cli

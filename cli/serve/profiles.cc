#include "cli/serve/profiles.h"

#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/system.h"
#include "cli/analysis/changes.h"
#include "cli/model/query.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/source.h"
#include "cli/text.h"

namespace heapsift::cli {

Profiles::Profiles(Processes& processes)
    : processes_(processes),
      names_({.naming = Naming::kScrapers, .warn = PrintMessage}) {}

absl::StatusOr<std::string> Profiles::Fetch(ProfileKind kind,
                                            const Parameters& asked) {
  if (kind == ProfileKind::kPeak && (asked.seconds != 0 || asked.older_than)) {
    return absl::InvalidArgumentError(
        absl::StrCat(asked.older_than ? "older_than" : "seconds",
                     " works with heap and allocs, not with peak"));
  }
  absl::StatusOr<Turns::Turn> turn = turns_.Take();
  if (!turn.ok()) return turn.status();
  const absl::StatusOr<SharedLedger> found = processes_.Find(asked.pid);
  if (!found.ok()) return found.status();
  absl::StatusOr<Capture> capture = Source(**found).Read(
      asked.older_than ? Depth::kSamples : Depth::kSites, names_);
  if (!capture.ok()) return capture.status();
  // This is the request whose answers Alloy subtracts from each other.
  if (kind == ProfileKind::kAllocs && asked.seconds == 0 && asked.debug == 0 &&
      !asked.older_than) {
    const absl::Status status = history_.Apply((*found)->identity(), *capture);
    if (!status.ok()) return status;
  }
  const ProfileOptions options = {
      .query = {.figure = kind == ProfileKind::kPeak ? Figure::kAtPeak
                                                     : Figure::kInUse,
                .older_than_nanos = asked.older_than},
      .for_scrapers = true,
      .prefer_allocated = kind == ProfileKind::kAllocs,
      .as_text = asked.debug != 0,
      .time_nanos = ClockNanos(CLOCK_REALTIME)};
  if (asked.seconds == 0) return FormatProfile(*capture, options);
  return FetchDifference(**found, asked, *std::move(capture), *std::move(turn),
                         options);
}

absl::StatusOr<std::string> Profiles::FetchMappings(const Parameters& asked) {
  if (asked.seconds != 0 || asked.debug != 0 || asked.older_than) {
    return absl::InvalidArgumentError(
        "mappings takes neither seconds nor debug nor older_than");
  }
  std::vector<Turns::Turn> held;
  for (Turns* turns : {&mapping_turns_, &turns_, &page_turns_}) {
    absl::StatusOr<Turns::Turn> turn = turns->Take();
    if (!turn.ok()) return turn.status();
    held.push_back(*std::move(turn));
  }
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(asked.pid);
  if (!ledger.ok()) return ledger.status();
  const absl::StatusOr<Capture> capture =
      Source(**ledger).Read(Depth::kPages, names_);
  if (!capture.ok()) return capture.status();
  held.pop_back();
  return FormatProfile(*capture, {.of_regions = true,
                                  .for_scrapers = true,
                                  .time_nanos = ClockNanos(CLOCK_REALTIME)});
}

absl::StatusOr<std::string> Profiles::FetchDifference(const LedgerFile& ledger,
                                                      const Parameters& asked,
                                                      Capture earlier,
                                                      Turns::Turn turn,
                                                      ProfileOptions options) {
  const int64_t start = ClockNanos(CLOCK_MONOTONIC);
  EarlierSites sites(Select(earlier, options.query));
  const ProcessIdentity before = earlier.root().header.process;
  // Neither need be held during the wait.
  earlier = {};
  turn.reset();
  if (const absl::Status status = Wait(asked.seconds); !status.ok())
    return status;
  const absl::StatusOr<Turns::Turn> second_turn = turns_.Take();
  if (!second_turn.ok()) return second_turn.status();

  const absl::StatusOr<Capture> later =
      Source(ledger).Read(Depth::kSites, names_);
  if (!later.ok()) return later.status();
  const absl::StatusOr<SharedLedger> current = processes_.Find(asked.pid);
  const ProcessIdentity& after = later->root().header.process;
  // A file that is overwritten in place keeps its identity.
  if ((current.ok() && (*current)->live() &&
       (*current)->identity() != ledger.identity()) ||
      before.pid != after.pid || before.start_nanos != after.start_nanos) {
    return absl::AbortedError(absl::StrFormat(
        "the ledger of pid %d was replaced during the wait; try again",
        ledger.pid()));
  }
  const std::vector<Change> changes =
      std::move(sites).CompareWith(Select(*later, options.query));
  options.changes = &changes;
  options.time_nanos = ClockNanos(CLOCK_REALTIME);
  options.duration_nanos = ClockNanos(CLOCK_MONOTONIC) - start;
  return FormatProfile(*later, options);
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
      names_.NameAddresses((*ledger)->host(), snapshot, addresses);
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

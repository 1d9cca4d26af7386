#include "cli/names/name_cache.h"

#include <algorithm>

namespace heapsift::cli {
namespace {

// Scrapers take processes in turn, so with fewer than a host has, none would
// ever be found here.
constexpr size_t kMostProcesses = 4096;
constexpr size_t kMostFrames = 1 << 20;

// Generated code is named afresh each time: its perf map keeps changing.
bool IsSettled(const FrameNames* known, Frame frame) {
  return known != nullptr && FrameModule(frame) != kNoModule &&
         std::binary_search(known->frames().begin(), known->frames().end(),
                            frame);
}

absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("out of memory while naming frames");
}

}  // namespace

LedgerIdentity IdentityOf(const LedgerFile& ledger) {
  const ProcessIdentity& process = ledger.header().process;
  return {ledger.file_id(), ledger.owner().id, process.pid,
          process.start_nanos};
}

absl::StatusOr<NameCache::Names> NameCache::NameFrames(
    const LedgerFile& ledger, const Snapshot& snapshot,
    absl::Span<const Frame> frames) {
  const auto names = std::make_shared<FrameNames>(frames);
  if (names->failed()) return OutOfMemory();
  const Names known = Recall(IdentityOf(ledger));
  std::vector<Frame> missing;
  for (const Frame frame : names->frames()) {
    if (IsSettled(known.get(), frame)) {
      names->CopyLines(frame, *known, frame);
    } else {
      missing.push_back(frame);
    }
  }
  if (!missing.empty()) {
    FrameNames fresh(missing);
    if (fresh.failed()) return OutOfMemory();
    {
      const absl::MutexLock lock(&symbolizer_mutex_);
      symbolizer_.NameFrames(ledger, snapshot, fresh);
    }
    if (fresh.failed()) return OutOfMemory();
    for (const Frame frame : missing) names->CopyLines(frame, fresh, frame);
  }
  if (names->failed()) return OutOfMemory();
  Remember(IdentityOf(ledger), names);
  return Names(names);
}

std::vector<std::string> NameCache::NameAddresses(
    const LedgerFile& ledger, const Snapshot& snapshot,
    absl::Span<const uint64_t> addresses) {
  const absl::MutexLock lock(&symbolizer_mutex_);
  return symbolizer_.NameAddresses(ledger, snapshot, addresses);
}

NameCache::Names NameCache::Recall(const LedgerIdentity& ledger) {
  const absl::MutexLock lock(&entries_mutex_);
  const auto found = entries_.find(ledger);
  return found != entries_.end() ? found->second.names : nullptr;
}

void NameCache::Remember(const LedgerIdentity& ledger, Names names) {
  const absl::MutexLock lock(&entries_mutex_);
  Entry& entry = entries_[ledger];
  frames_ +=
      names->frames().size() - (entry.names ? entry.names->frames().size() : 0);
  entry = {std::move(names), ++uses_};
  while (entries_.size() > (frames_ > kMostFrames ? 1 : kMostProcesses)) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& one) { return one.second.last_use; });
    frames_ -= oldest->second.names->frames().size();
    entries_.erase(oldest);
  }
}

}  // namespace heapsift::cli

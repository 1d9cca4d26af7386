#include "cli/names/name_cache.h"

#include <algorithm>

namespace heapsift::cli {
namespace {

constexpr size_t kMostProcesses = 256;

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
  entries_[ledger] = {std::move(names), ++uses_};
  if (entries_.size() <= kMostProcesses) return;
  entries_.erase(std::min_element(
      entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
        return a.second.last_use < b.second.last_use;
      }));
}

}  // namespace heapsift::cli

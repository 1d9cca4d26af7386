#include "cli/serve/allocation_counters.h"

#include <algorithm>
#include <ctime>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "base/system.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// How far `now` is above `before`, or 0. A ledger may claim any amounts.
Amount RiseFrom(const Amount& before, Amount now) {
  now -= before;
  return {std::max<int64_t>(now.objects, 0), std::max<int64_t>(now.bytes, 0)};
}

// What is left of `part` when `whole` is cut down to `room`.
int64_t CutToFit(int64_t part, int64_t whole, int64_t room) {
  return whole <= room ? part
                       : static_cast<int64_t>(__int128{part} * room / whole);
}

// Returns its position. Adds it if no site has retired yet.
size_t SiteOfMissing(Capture& capture) {
  const Stacks& stacks = capture.stacks;
  ScratchVector<Site>& sites = capture.processes.front().sites;
  const Site* found = std::ranges::find_if(sites, [&](const Site& site) {
    return stacks.records.stacks[site.stack].depth == 0 &&
           stacks.EndOf(site.stack) == stacks.EndOf(stacks.stack_of_missing);
  });
  const size_t position = found - sites.begin();
  if (position == sites.size())
    sites.push_back({.stack = stacks.stack_of_missing});
  return position;
}

// The names of `frames`, from `newer` or else from `older`.
std::shared_ptr<const FrameNames> MergeNames(absl::Span<const Frame> frames,
                                             const FrameNames& newer,
                                             const FrameNames& older) {
  const auto names = std::make_shared<FrameNames>(frames);
  if (names->failed()) return names;
  for (const Frame frame : names->frames()) {
    for (const FrameNames* known : {&newer, &older}) {
      if (!std::ranges::binary_search(known->frames(), frame)) continue;
      names->CopyLines(frame, *known, frame);
      break;
    }
  }
  return names;
}

}  // namespace

absl::Status AllocationCounters::Apply(Capture& capture) {
  const size_t missing = SiteOfMissing(capture);
  ScratchVector<Site>& sites = capture.processes.front().sites;
  if (sites.failed()) return OutOfMemory();
  const Snapshot& records = capture.stacks.records;
  std::map<uint32_t, Labels> label_sets;
  for (const Snapshot::Label& label : records.labels) {
    label_sets[label.label_set].emplace_back(records.Text(label.key),
                                             records.Text(label.value));
  }
  for (auto& [set, labels] : label_sets) std::ranges::sort(labels);

  for (auto& [key, counter] : counters_) counter.is_in_capture = false;
  std::vector<Key> keys;
  keys.reserve(sites.size());
  for (const Site& site : sites) {
    const Snapshot::Stack& stack = records.stacks[site.stack];
    const absl::Span<const Frame> frames = records.Frames(stack);
    const Labels& labels = label_sets[site.label_set];
    Key key = absl::HashOf(stack.end, site.size_label(), labels);
    for (const Frame frame : frames)
      key = absl::HashOf(key, FrameAddress(frame));
    keys.push_back(key);
    Counter& counter = counters_[key];
    counter.is_in_capture = true;
    if (counter.is_shown || shown_.size() == limits_.shown_stacks) continue;
    counter.is_shown = true;
    shown_.push_back({key,
                      {frames.begin(), frames.end()},
                      stack.end,
                      site.size_class,
                      labels});
    shown_frames_ += frames.size();
  }

  Count({sites.data(), sites.size()}, keys, missing);
  // Several sites may have one key, and readers add those up.
  absl::flat_hash_set<Key> given;
  for (size_t i = 0; i < sites.size(); ++i) {
    sites[i].allocated =
        given.insert(keys[i]).second ? counters_[keys[i]].total : Amount();
  }
  AddRetiredStacks(capture);
  ForgetHiddenStacks();
  if (sites.failed() || records.failed() || capture.stacks.names->failed())
    return OutOfMemory();
  names_ = capture.stacks.names;
  return absl::OkStatus();
}

void AllocationCounters::Count(std::span<const Site> sites,
                               std::span<const Key> keys, size_t missing) {
  const auto add = [&](size_t site, const Amount& amount) {
    counters_[keys[site]].total += amount;
    total_ += amount;
  };
  absl::flat_hash_map<uint64_t, Amount> allocated;
  allocated.reserve(sites.size());
  std::vector<size_t> newcomers;
  Amount of_process;
  Amount of_newcomers;
  for (size_t i = 0; i < sites.size(); ++i) {
    const Site& site = sites[i];
    of_process += site.allocated;
    if (i == missing) continue;
    const auto last = last_allocated_.find(site.id);
    const bool is_new = last == last_allocated_.end();
    Amount highest = is_new ? Amount() : last->second;
    const Amount rise = RiseFrom(highest, site.allocated);
    allocated[site.id] = highest += rise;
    if (is_new) {
      newcomers.push_back(i);
      of_newcomers += rise;
    } else {
      add(i, rise);
    }
  }
  last_allocated_ = std::move(allocated);

  // A site that was only left out of the ledger brings back totals that have
  // been counted as missing. So none may add more than the process did.
  const Amount room = RiseFrom(total_, of_process);
  for (const size_t i : newcomers) {
    const Amount rise = RiseFrom({}, sites[i].allocated);
    add(i, {CutToFit(rise.objects, of_newcomers.objects, room.objects),
            CutToFit(rise.bytes, of_newcomers.bytes, room.bytes)});
  }
  add(missing, RiseFrom(total_, of_process));
}

void AllocationCounters::AddRetiredStacks(Capture& capture) const {
  Snapshot& records = capture.stacks.records;
  const size_t own_frames = records.frames.size();
  uint32_t last_set = 0;
  for (const Snapshot::Label& label : records.labels)
    last_set = std::max(last_set, label.label_set);
  for (const ShownStack& stack : shown_) {
    const Counter& counter = counters_.at(stack.key);
    if (counter.is_in_capture) continue;
    const uint32_t label_set = stack.labels.empty() ? 0 : ++last_set;
    for (const auto& [key, value] : stack.labels) {
      records.labels.push_back(
          {label_set, records.AddText(key), records.AddText(value)});
    }
    capture.processes.front().sites.push_back(
        {.stack = records.AddStack({stack.frames, stack.end}),
         .size_class = stack.size_class,
         .label_set = label_set,
         .allocated = counter.total});
  }
  if (records.frames.size() != own_frames && names_ != nullptr) {
    capture.stacks.names =
        MergeNames(records.frames, *capture.stacks.names, *names_);
  }
}

void AllocationCounters::ForgetHiddenStacks() {
  const auto is_hidden = [](const auto& entry) {
    return !entry.second.is_shown && !entry.second.is_in_capture;
  };
  if (std::cmp_greater(std::ranges::count_if(counters_, is_hidden),
                       limits_.hidden_stacks)) {
    absl::erase_if(counters_, is_hidden);
  }
}

size_t AllocationCounters::bytes() const {
  constexpr size_t kNamesOfAFrame = 128;
  return counters_.capacity() * (sizeof(Key) + sizeof(Counter)) +
         last_allocated_.capacity() * (sizeof(uint64_t) + sizeof(Amount)) +
         shown_.capacity() * sizeof(ShownStack) +
         shown_frames_ * sizeof(Frame) +
         (names_ != nullptr ? names_->frames().size() * kNamesOfAFrame : 0);
}

absl::Status ScrapeHistory::Apply(const LedgerIdentity& ledger,
                                  Capture& capture) {
  constexpr size_t kMostHistoryBytes = 256 << 20;
  constexpr size_t kMostHistories = 4096;
  constexpr int64_t kLongestUnused = 3600 * kNanosPerSecond;
  const absl::MutexLock lock(&mutex_);
  const int64_t now = ClockNanos(CLOCK_MONOTONIC);
  Entry& entry = entries_[ledger];
  entry.last_use_nanos = now;
  bytes_ -= entry.counters.bytes();
  absl::Status status = entry.counters.Apply(capture);
  bytes_ += entry.counters.bytes();
  while (entries_.size() > 1) {
    const auto oldest = std::ranges::min_element(
        entries_, {},
        [](const auto& one) { return one.second.last_use_nanos; });
    if (bytes_ <= kMostHistoryBytes && entries_.size() <= kMostHistories &&
        now - oldest->second.last_use_nanos <= kLongestUnused) {
      break;
    }
    bytes_ -= oldest->second.counters.bytes();
    entries_.erase(oldest);
  }
  return status;
}

}  // namespace heapsift::cli

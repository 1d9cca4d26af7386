#include "cli/render/holders.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/holders.h"
#include "cli/render/phrases.h"
#include "cli/render/profile.h"
#include "cli/text.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

constexpr std::array kHolderStates = {"held", "lost", "unknown"};

struct DoubtName {
  const char* key;    // In JSON.
  const char* words;  // After a path, or by themselves.
};

// By Holder::Doubt.
constexpr auto kDoubtNames = std::to_array<DoubtName>({
    {"", ""},
    {"no_bounds", "with no holder found"},
    {"pooled", "through a pool or the middle of a block"},
    {"weak_pointer", "through a pointer that is weak or may be stale"},
    {"replaced", "in data that was replaced during the scan"},
    {"dead_stack", "in a register"},
    {"stray",
     "with only stray pointers: lost, or held through the middles of blocks"},
    {"register", "with no pointer in memory: lost, or held in a register"},
    {"unaligned", "with no aligned pointer: lost, or held by packed data"},
    {"unsettled", "with no holder found, in a heap that kept changing"},
    {"unread", "with no holder in the memory that could be read"},
    {"freed", "freed during the scan"},
    {"unscanned", "in processes that were not scanned"},
});

std::string NameRoot(const Holder& holder) {
  std::string name = holder.steps.empty() ? "" : holder.steps.front();
  const bool is_stack = holder.doubt != Holder::kDeadStack;
  switch (holder.root) {
    case Holder::kNoRoot:
    case Holder::kVariable:
      return name;
    case Holder::kMainStack:
      return is_stack ? "the main thread's stack" : "the main thread";
    case Holder::kThreadStack:
      return absl::StrCat(is_stack ? "the stack or thread-locals of " : "",
                          name.empty() ? "a thread" : "thread ", name);
    case Holder::kThreadLocal:
      return "the main thread's thread-locals";
    case Holder::kMapping:
      return name.empty() ? "a mapping" : "the mapping of " + name;
    case Holder::kEpoll:
      return "an epoll set";
    case Holder::kRuby:
      return "Ruby";
    case Holder::kCollector:
      break;
  }
  return "Python's collector";
}

std::string FormatShare(double share) {
  return share < 0.005 ? "under 1%" : absl::StrFormat("%.0f%%", 100 * share);
}

}  // namespace

std::string PathOf(const Holder& holder) {
  std::string path = NameRoot(holder);
  for (size_t i = 1; i < holder.steps.size(); ++i) path += holder.steps[i];
  return path;
}

std::string NameCycle(const Holder& holder) {
  constexpr size_t kMostNamed = 4;
  const std::span<const std::string> names = holder.cycle;
  if (names.size() < 2) return absl::StrJoin(names, "");
  const bool are_all_named = names.size() <= kMostNamed;
  return absl::StrCat(
      absl::StrJoin(names.first(std::min(names.size(), kMostNamed) - 1), ", "),
      " and ", are_all_named ? names.back() : "others");
}

std::string DescribeHolder(const Holder& holder, size_t longest_path) {
  const std::string path = Shorten(PathOf(holder), longest_path);
  if (holder.state == Holder::kHeld) return "held by " + path;
  if (holder.state == Holder::kLost)
    return holder.cycle.empty() ? "lost"
                                : "lost in a cycle of " + NameCycle(holder);
  const char* doubt = kDoubtNames.at(holder.doubt).words;
  if (holder.root == Holder::kNoRoot) return doubt;
  if (holder.root == Holder::kCollector)
    return "known only to Python's collector: garbage, or a leaked reference";
  return holder.doubt == Holder::kNoBounds
             ? "probably held by " + path
             : absl::StrCat("perhaps held by ", path, " (", doubt, ")");
}

std::vector<std::string> DescribeHolders(const HolderShares& shares,
                                         size_t longest_path) {
  constexpr size_t kMostShown = 4;
  constexpr double kLeastShown = 0.03;
  // With fewer, a share is off by a fifth of the whole or more.
  constexpr uint64_t kEnoughSamples = 25;
  std::vector<std::string> parts;
  double rest = 0;
  uint64_t samples = 0;
  for (const HolderShare& share : shares) {
    samples += share.samples;
    const Holder& holder = share.holder;
    if (!parts.empty() &&
        (parts.size() == kMostShown || share.share < kLeastShown)) {
      rest += share.share;
      continue;
    }
    parts.push_back(absl::StrCat(
        FormatShare(share.share), " ", DescribeHolder(holder, longest_path),
        holder.type.empty() ? "" : ", as ", holder.type));
  }
  if (rest >= kLeastShown) parts.push_back(FormatShare(rest) + " elsewhere");
  if (!parts.empty() && samples < kEnoughSamples && shares.size() > 1) {
    absl::StrAppend(&parts.back(), " (all by ",
                    FormatCount(static_cast<double>(samples), "sample"), ")");
  }
  return parts;
}

const char* KeyOf(Holder::State state) { return kHolderStates.at(state); }

const char* KeyOf(Holder::Doubt doubt) { return kDoubtNames.at(doubt).key; }

std::vector<std::string> FramesOfHolder(const Holder& holder) {
  std::vector<std::string> frames;
  if (holder.state != Holder::kHeld)
    frames.push_back(absl::StrCat("[", kHolderStates.at(holder.state), "]"));
  if (!holder.cycle.empty())
    frames.push_back("a cycle of " + NameCycle(holder));
  if (holder.root == Holder::kNoRoot) {
    if (holder.state == Holder::kUnknown)
      frames.emplace_back(kDoubtNames.at(holder.doubt).words);
    return frames;
  }
  frames.push_back(NameRoot(holder));
  for (size_t i = 1; i < holder.steps.size(); ++i) {
    // A container and its elements are one frame.
    if (holder.steps[i] != "[*]") frames.push_back(frames.back());
    frames.back() += holder.steps[i];
  }
  return frames;
}

absl::StatusOr<std::string> FormatHoldersProfile(const Explanation& explanation,
                                                 int64_t time_nanos) {
  Snapshot records;
  std::map<std::string, Frame> frames;
  const auto frame_of = [&](const std::string& name) {
    const auto [entry, is_new] =
        frames.emplace(name, MakeFrame(kSyntheticModule, frames.size() + 1));
    if (is_new)
      records.synthetic_frames.push_back(
          {entry->second, records.AddText(name), {}});
    return entry->second;
  };
  for (const Finding& finding : explanation.findings) {
    HolderShares shares = EveryHolderOf(finding);
    if (shares.empty() && finding.kind == SiteKind::kMalloc &&
        finding.requested > 0) {
      const bool was_scanned = !finding.rows.front().process->holders.empty();
      shares = {{{.doubt = was_scanned ? Holder::kFreed : Holder::kUnscanned},
                 finding.requested,
                 finding.count,
                 1,
                 0}};
    }
    for (const HolderShare& share : shares) {
      std::vector<Frame> stack;
      for (const std::string& name : FramesOfHolder(share.holder))
        stack.insert(stack.begin(), frame_of(name));
      const auto label_set = static_cast<uint32_t>(records.sites.size() + 1);
      const auto add_label = [&](std::string_view key,
                                 const std::string& value) {
        if (value.empty()) return;
        records.labels.push_back(
            {label_set, records.AddText(key), records.AddText(value)});
      };
      add_label("site", WithLine(finding.lead.call()));
      add_label("type", share.holder.type);
      const Amount amount = {std::llround(share.blocks),
                             std::llround(share.bytes)};
      records.sites.push_back(
          {.id = label_set,
           .stack = records.AddStack({stack, StackEnd::kComplete}),
           .label_set = label_set,
           .allocated = amount,
           .live = amount});
    }
  }
  records.header = SumOfHeaders(explanation.capture);
  FrameNames names(records.frames);
  if (records.failed() || names.failed()) return OutOfMemory();
  names.NameSyntheticFrames(records);
  ProfileView view(records);
  view.time_nanos = time_nanos;
  view.monotonic_nanos = explanation.capture.now_nanos;
  view.note = "holders: each stack is a path from a root, and not of calls";
  std::string encoded;
  if (!WritePprof(records, names, view,
                  [&](std::string_view bytes) { encoded += bytes; }))
    return OutOfMemory();
  return Gzip(encoded);
}

}  // namespace heapsift::cli

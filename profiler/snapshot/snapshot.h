// A heap profile in plain values: the one model that encoders and commands
// read, whichever format it came from.

#ifndef HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/scratch.h"
#include "base/stack_trace.h"
#include "profiler/format/header.h"

namespace heapsift {

using SiteKind = v2::SiteKind;

struct Amount {
  // Both wrap, since a ledger may claim any amounts.
  Amount& operator+=(const Amount& more) {
    __builtin_add_overflow(objects, more.objects, &objects);
    __builtin_add_overflow(bytes, more.bytes, &bytes);
    return *this;
  }
  Amount& operator-=(const Amount& less) {
    __builtin_sub_overflow(objects, less.objects, &objects);
    __builtin_sub_overflow(bytes, less.bytes, &bytes);
    return *this;
  }

  int64_t objects = 0;
  int64_t bytes = 0;
};

// Only their shares matter, so floats will do.
using Lifetimes = v2::BasicLifetimes<float>;

struct Snapshot {
  // A part of `text`.
  struct String {
    size_t offset = 0;
    size_t size = 0;
  };
  struct Module {
    static constexpr size_t kMaxSegments = 4;

    std::string_view build_id() const {
      return {build_id_bytes, build_id_size};
    }
    absl::Span<const CodeSegment> segments() const {
      return {code_segments, segment_count};
    }

    ModuleId id = kNoModule;
    bool is_executable = false;
    uint8_t segment_count = 0;
    uint8_t build_id_size = 0;
    uint64_t bias = 0;
    uint64_t file_identity = 0;  // Stands in for a missing build id.
    String path = {};
    CodeSegment code_segments[kMaxSegments] = {};
    char build_id_bytes[64] = {};
  };
  struct Stack {
    StackEnd end = StackEnd::kComplete;
    uint16_t depth = 0;
    size_t first_frame = 0;
  };
  struct Site {
    // The largest size in the site's class; 0 if it mixes sizes.
    uint64_t size_label() const {
      return size_class < kAnySizeClass - 1 ? uint64_t{1} << size_class : 0;
    }

    // The same in every snapshot of one process. Its position is not.
    uint64_t id = 0;
    uint32_t stack = 0;  // An index into `stacks`.
    uint32_t size_class = kAnySizeClass;
    uint32_t label_set = 0;  // 0 for none.
    SiteKind kind = SiteKind::kMalloc;
    Amount allocated = {};
    Amount live = {};
    Amount at_peak = {};
    // What sampling adds to the variance of `live` for each of its bytes, by
    // the weights of its samples. Negative if none of those is known.
    float variance_per_byte = -1;
    Lifetimes lifetimes = {};  // All 0 where they were not recorded.
  };
  // A block in use. Version 1 has no addresses or generations.
  struct Sample {
    // Of the first block that realloc is known to have made this one from.
    int64_t first_birth_monotonic_nanos() const {
      return birth_monotonic_nanos - age_at_birth_nanos;
    }

    uint32_t site = 0;  // An index into `sites`.
    uint32_t generation = 0;
    uint64_t address = 0;
    uint64_t size = 0;
    // Of its last realloc, if it had any. Rounded down to a tick.
    int64_t birth_monotonic_nanos = 0;
    Weight weight = {};
    int64_t age_at_birth_nanos = 0;
    uint64_t home = 0;  // As in v2::SampleSlot.
  };
  // A mapping or a thread. It may be gone, or lie under a later one.
  struct Region {
    bool Is(v2::RegionSlot::Flag flag) const { return (flags & flag) != 0; }

    uint32_t site = 0;
    uint32_t generation = 0;
    uint64_t address = 0;
    uint64_t size = 0;
    int64_t birth_monotonic_nanos = 0;
    uint64_t order = 0;
    uint16_t flags = 0;
  };
  struct SyntheticFrame {
    Frame frame = 0;
    String function;
    String file;
    uint32_t line = 0;
    RuntimeId runtime = {};
  };
  struct Label {
    uint32_t label_set = 0;
    String key;
    String value;
  };
  struct HistoryPoint {
    uint64_t site_id = 0;  // 0 for the whole heap.
    int64_t monotonic_nanos = 0;
    uint64_t live_bytes = 0;
  };

  std::string_view Text(String string) const {
    return {text.data() + string.offset, string.size};
  }
  std::string_view Path(const Module& module) const {
    return Text(module.path);
  }
  absl::Span<const Frame> Frames(const Stack& stack) const {
    return {frames.data() + stack.first_frame, stack.depth};
  }

  // These fill it in. Test failed() afterwards.
  String AddText(std::string_view string);
  void AddModule(Module module, std::string_view path);
  // Returns its index.
  uint32_t AddStack(const StackTrace& trace);
  // The site with no frames that stands for all sites lost in that way, added
  // if it is missing. Null if there is no memory.
  Site* CatchAllSite(StackEnd end);

  // Which of those has the totals of the sites that the ledger lacks.
  StackEnd EndOfMissingSites() const {
    return header.missing_bytes != 0 ? StackEnd::kOverflow : StackEnd::kRetired;
  }

  // It ran out of memory, and is incomplete.
  bool failed() const;

  LedgerHeader header;
  ScratchVector<Module> modules;  // The executable first.
  ScratchVector<Stack> stacks;
  ScratchVector<Site> sites;
  ScratchVector<Sample> samples;
  ScratchVector<Region> regions;
  ScratchVector<SyntheticFrame> synthetic_frames;
  ScratchVector<Label> labels;
  ScratchVector<HistoryPoint> history;
  ScratchVector<Frame> frames;
  ScratchVector<char> text;
  // Of the last allocation that failed. Only a scope with regions has it.
  std::optional<uint32_t> failure_stack;
  // The lines of its /proc/self/cgroup that concern memory. Empty if unknown.
  String cgroup;
};

// Rounds a site's estimate, which is never negative, to whole numbers.
Amount RoundForSite(double objects, double bytes, uint64_t site_id);
Amount RoundForSite(Weight weight, uint64_t site_id);

// Makes each site's `live` count only the samples that `counts` chooses. False
// if there is no memory.
bool CountOnlySamples(Snapshot& snapshot,
                      absl::FunctionRef<bool(const Snapshot::Sample&)> counts);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_

// A checked copy of the records, from this process's tables or anyone's ledger.

#ifndef HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "base/byte_source.h"
#include "base/scratch.h"
#include "profiler/records.h"

namespace heapsift {

struct Amount {
  int64_t objects;
  int64_t bytes;
};

struct Snapshot {
  struct Module {
    std::string_view build_id() const {
      return {record.build_id, record.build_id_size};
    }
    absl::Span<const CodeSegment> segments() const {
      return {record.segments, record.segment_count};
    }

    ModuleRecord record;
    size_t path_offset;
  };
  struct Stack {
    Ref ref;
    StackEnd end;
    uint16_t depth;
    size_t first_frame;
  };
  struct Site {
    // The largest size in the site's class; 0 if it mixes sizes.
    uint64_t size_label() const {
      return size_class < SiteRecord::kAnySize - 1 ? uint64_t{1} << size_class
                                                   : 0;
    }

    Ref ref;
    uint32_t stack;  // An index into `stacks`.
    uint32_t size_class;
    Amount allocated;
    Amount live;
    Amount at_peak;
  };

  std::string_view Path(const Module& module) const {
    return {paths.data() + module.path_offset, module.record.path_size};
  }
  absl::Span<const Frame> Frames(const Stack& stack) const {
    return {frames.data() + stack.first_frame, stack.depth};
  }

  RecordsHeader header{};
  // The executable first.
  ScratchVector<Module> modules;
  // Both in the order of their refs.
  ScratchVector<Stack> stacks;
  ScratchVector<Site> sites;
  ScratchVector<Frame> frames;
  ScratchVector<char> paths;
};

enum class SnapshotStatus : uint8_t {
  kOk,
  kNotRecords,
  kNewerFormat,
  kTruncated,
  kCorrupt,
  kNoMemory,
};

SnapshotStatus ReadRecordsHeader(const ByteSource& source,
                                 RecordsHeader& header);

// Birth times in SampleSlot's ticks, both ends included.
struct BirthRange {
  bool operator==(const BirthRange&) const = default;

  uint32_t first = 0;
  uint32_t last = UINT32_MAX;
};

// Never blocks the writer, and trusts nothing that it reads. Only samples born
// in `births` count as live.
SnapshotStatus TakeSnapshot(const ByteSource& source, Snapshot& snapshot,
                            BirthRange births = {});

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_SNAPSHOT_H_

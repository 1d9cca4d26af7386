// The layout of the profiler's tables: a header, then an append-only run of
// records. They hold offsets and no pointers, so a plain copy is readable
// anywhere. Each aligned word is stored whole, and a record is complete before
// the header's `end` covers it, so they are readable at every instant.

#ifndef HEAPSIFT_PROFILER_RECORDS_H_
#define HEAPSIFT_PROFILER_RECORDS_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "unwind/stack_trace.h"

namespace heapsift {

inline constexpr uint64_t kRecordsMagic = 0x7466697370616568;  // "heapsift"
inline constexpr uint32_t kRecordsVersion = 1;

// An offset from the start of the header, in words. 0 refers to nothing.
using Ref = uint32_t;
inline constexpr size_t kWordSize = sizeof(uint64_t);

// What samples stand for, in fixed point, so that removing a sample takes away
// exactly what it added.
struct Weight {
  static constexpr uint64_t kOne = 1 << 12;

  uint64_t objects;
  uint64_t bytes;
};

struct ProcessIdentity {
  uint64_t pid;
  uint64_t pid_namespace;  // Its inode; 0 without /proc.
  int64_t start_nanos;     // Since 1970.
  int64_t start_monotonic_nanos;
  uint64_t run_id;
  uint64_t inherited_bytes;  // What had been allocated before the fork.
  char program[64];          // NUL-padded.
};

struct SamplingSettings {
  uint64_t method;
  uint64_t interval;          // As asked for; 0 while paused.
  uint64_t widened_interval;  // The least that the memory cap allows; or 0.
  uint64_t max_memory;
  int64_t paused_nanos;            // In pauses that have ended.
  int64_t paused_since_monotonic;  // 0 unless paused.
};

struct HeapTotals {
  uint64_t samples;
  uint64_t allocated_bytes;  // Wraps.
  uint64_t live_bytes;       // In Weight's fixed point, as is the peak.
  uint64_t peak_bytes;
  uint64_t peak_epoch;  // Counts new peaks.
  int64_t last_sample_monotonic_nanos;
};

struct Losses {
  uint64_t thinnings;       // Times that the memory cap thinned live samples.
  uint64_t missed_samples;  // Allocations and frees that could not be recorded.
};

struct RecordsHeader {
  uint64_t magic;
  uint32_t version;
  uint32_t size;           // Of this header; the first record follows.
  uint64_t end;            // Of the last complete record, in bytes.
  uint64_t control;        // Written by `heapsift set`.
  uint64_t missing_bytes;  // Of records that a full ledger has no room for.
  uint64_t exited;         // 1 after a clean exit.
  ProcessIdentity process;
  SamplingSettings settings;
  Losses losses;
  HeapTotals totals;
};

// The offsets of format version 1.
static_assert(offsetof(RecordsHeader, process) == 48 &&
              offsetof(RecordsHeader, settings) == 160 &&
              offsetof(RecordsHeader, losses) == 208 &&
              offsetof(RecordsHeader, totals) == 224);

enum class RecordType : uint32_t {
  kPadding = 1,
  kModule,
  kStack,
  kSite,
  kSampleBlock,
};

inline constexpr size_t kMaxRecordSize = 16 << 10;

struct RecordHeader {
  RecordType type;
  uint32_t size;  // In bytes, with this header; a multiple of the word size.
};

struct CodeSegment {
  uint64_t start;
  uint64_t limit;
  uint64_t file_offset;
};

// Followed by its path. Precedes any stack that names it.
struct ModuleRecord {
  static constexpr size_t kMaxSegments = 4;

  RecordHeader header;
  ModuleId id;
  uint16_t path_size;
  uint8_t build_id_size;
  uint8_t segment_count;
  uint8_t is_executable;
  uint8_t unused;
  uint64_t bias;
  uint64_t file_identity;  // Stands in for a missing build id.
  CodeSegment segments[kMaxSegments];
  char build_id[64];
};

// Followed by its frames.
struct StackRecord {
  struct Shape {
    Ref newest_site;
    uint16_t depth;
    StackEnd end;
    uint8_t unused;
  };

  RecordHeader header;
  Shape shape;
};

// Stored in this order, so that a writer killed halfway has not lost the peak.
struct SiteCounters {
  // Lets a reader that raced with the writer see so, and read again.
  uint64_t Checksum() const {
    const uint64_t words[] = {at_peak.objects,
                              at_peak.bytes,
                              peak_epoch,
                              std::bit_cast<uint64_t>(allocated_objects),
                              std::bit_cast<uint64_t>(allocated_bytes),
                              live.objects,
                              live.bytes};
    uint64_t sum = 0;
#pragma GCC unroll 8
    for (const uint64_t word : words) sum = std::rotl(sum, 9) + word;
    return sum;
  }

  // `live` as of the peak numbered `peak_epoch`, saved on the first change
  // after it. A site with an older epoch has not changed since the peak.
  Weight at_peak;
  uint64_t peak_epoch;
  // Floating point, so that they can never wrap.
  double allocated_objects;
  double allocated_bytes;
  Weight live;
  uint64_t checksum;
};

// The totals of one stack and size class.
struct SiteRecord {
  // The class of the overflow entry, which mixes sizes.
  static constexpr uint32_t kAnySize = 64;

  RecordHeader header;
  Ref stack;
  Ref older_site;       // Of the same stack.
  uint32_t size_class;  // Sizes up to 2^size_class.
  uint32_t unused;
  SiteCounters counters;
};

// One live sample, or a free slot.
struct SampleSlot {
  // Birth times count these on the monotonic clock, and wrap after 13 years.
  static constexpr int64_t kNanosPerTick = 100'000'000;
  static uint32_t Tick(int64_t nanos) {
    return static_cast<uint32_t>(nanos / kNanosPerTick);
  }

  struct Tag {
    Ref site;  // 0 in a free slot.
    uint32_t birth_or_next_free;
  };

  Weight weight;
  Tag tag;
};

struct SampleBlockRecord {
  static constexpr size_t kSlots = 85;

  RecordHeader header;
  SampleSlot slots[kSlots];
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDS_H_

// Ledger format version 1. It is frozen: nothing writes it, and every release
// reads it.
//
// A header is followed by records, each complete before the header's `end`
// covers it. A record refers only to earlier ones, and only a site's counters
// and the sample slots change afterwards.

#ifndef HEAPSIFT_PROFILER_FORMAT_VERSION1_H_
#define HEAPSIFT_PROFILER_FORMAT_VERSION1_H_

#include <cstddef>
#include <cstdint>

#include "profiler/format/common.h"

namespace heapsift::v1 {

inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kStackEndCount = 8;

struct Header {
  Preamble preamble;
  struct {
    uint64_t pid;
    uint64_t pid_namespace;
    int64_t start_nanos;
    int64_t start_monotonic_nanos;
    uint64_t run_id;
    uint64_t inherited_bytes;
    char program[64];
  } process;
  struct {
    uint64_t method;
    uint64_t interval;
    uint64_t widened_interval;
    uint64_t max_memory;
    int64_t paused_nanos;
    int64_t paused_since_monotonic;
  } settings;
  struct {
    uint64_t thinnings;
    uint64_t missed_samples;
  } losses;
  struct {
    uint64_t samples;
    uint64_t allocated_bytes;  // Wraps.
    uint64_t live_bytes;       // In Weight's fixed point, as is the peak.
    uint64_t peak_bytes;
    uint64_t peak_epoch;  // Counts new peaks.
    int64_t last_sample_monotonic_nanos;
  } totals;
};

static_assert(offsetof(Header, process) == 48 &&
              offsetof(Header, settings) == 160 &&
              offsetof(Header, losses) == 208 &&
              offsetof(Header, totals) == 224 && sizeof(Header) == 272);

enum class RecordType : uint32_t {
  kPadding = 1,
  kModule,
  kStack,
  kSite,
  kSampleBlock,
};

struct RecordHeader {
  RecordType type;
  uint32_t size;  // In bytes, with this header; a multiple of the word size.
};

// Followed by its path.
struct ModuleRecord {
  RecordHeader header;
  uint16_t id;
  uint16_t path_size;
  uint8_t build_id_size;
  uint8_t segment_count;
  uint8_t is_executable;
  uint8_t unused;
  uint64_t bias;
  uint64_t file_identity;
  CodeSegment segments[4];
  char build_id[64];
};

// Followed by its frames.
struct StackRecord {
  RecordHeader header;
  Ref newest_site;
  uint16_t depth;
  uint8_t end;
  uint8_t unused;
};

struct SiteCounters {
  // `live` as of the peak numbered `peak_epoch`. A site with an older epoch
  // than the header's has not changed since the peak.
  Weight at_peak;
  uint64_t peak_epoch;
  double allocated_objects;
  double allocated_bytes;
  Weight live;
  uint64_t checksum;  // Unused: a reader compares two readings instead.
};

// The totals of one stack and size class.
struct SiteRecord {
  RecordHeader header;
  Ref stack;
  Ref older_site;
  uint32_t size_class;
  uint32_t unused;
  SiteCounters counters;
};

struct SampleSlot {
  Weight weight;
  Ref site;  // 0 in a free slot.
  uint32_t birth_tick;
};

struct SampleBlockRecord {
  RecordHeader header;
  SampleSlot slots[85];
};

}  // namespace heapsift::v1

#endif  // HEAPSIFT_PROFILER_FORMAT_VERSION1_H_

// Ledger format version 2, which is also the layout of the profiler's tables.
//
// A header is followed by records, in no order. They name each other by ids and
// never by position, so a ledger may hold any subset of a process's records,
// and a record's place may be used again for another of the same size. Many
// threads write at once, and any may stop for good between two stores; each
// aligned word is stored whole, and a record has its type only while it is
// complete.
//
// The format grows without a new version by what an older reader skips: a
// longer header, longer slots, more after a site's frames, or a record of a new
// type that is marked as skippable. What a short header or slot lacks reads as
// zeroes.
//
// A record's size is a multiple of the word size, and at most kMaxRecordSize.
// Its frames are words as base/stack_trace.h defines them.

#ifndef HEAPSIFT_PROFILER_FORMAT_VERSION2_H_
#define HEAPSIFT_PROFILER_FORMAT_VERSION2_H_

#include <cstddef>
#include <cstdint>
#include <iterator>

#include "profiler/format/common.h"
#include "runtimes/table.h"

namespace heapsift::v2 {

inline constexpr uint32_t kVersion = 2;

// header.h says what these fields mean.
struct Process {
  uint64_t pid;
  uint64_t pid_namespace;
  int64_t start_nanos;
  int64_t start_monotonic_nanos;
  uint64_t run_id;
  uint64_t inherited_bytes;
  char program[64];
  uint64_t parent_pid;
  int64_t parent_start_nanos;
  uint64_t first_generation;
};

struct Settings {
  uint64_t method;
  uint64_t interval;
  uint64_t widened_interval;
  uint64_t max_memory;
  int64_t paused_nanos;
  int64_t paused_since_monotonic;
};

struct Losses {
  uint64_t thinnings;
  uint64_t missed_samples;
  uint64_t retired_sites;
  uint64_t unknown_modules;
};

struct Totals {
  uint64_t samples;
  // Floating point, so that they can never wrap.
  double allocated_objects;
  double allocated_bytes;
  int64_t last_sample_monotonic_nanos;
  // In Weight's fixed point. Like a site's, the first can dip below zero.
  uint64_t live_bytes;
  uint64_t peak_bytes;
  int64_t peak_monotonic_nanos;
};

// The totals of the sites of one lane, which are not in the header's own. Its
// peak is only the most that the lane has held.
struct LaneTotals {
  Totals totals;
  uint64_t unused;  // Fills the cache line.
};
inline constexpr size_t kLanes = 15;

// What lies under the hooks.
enum class AllocatorKind : uint8_t {
  kOther,
  kGlibc,
  kGlibcDebug,  // libc_malloc_debug.so.0
  kJemalloc,
  kTcmalloc,
  kMimalloc,
};

struct Host {
  uint64_t allocator;  // An AllocatorKind.
  uint64_t records_regions;
  uint64_t missed_regions;
};

// Of one row of the table of runtimes.
struct RuntimeReport {
  uint64_t version;  // As RuntimeVersion gives it; 0 if unknown.
  uint64_t state;    // A RuntimeState.
  uint64_t unread_stacks;
};

struct Runtimes {
  // Times that a cap left a frame without a name, or turned a label away.
  uint64_t missed_names;
  uint64_t missed_labels;
  uint64_t uses_dlmopen;
};

// What keeps the program's allocations from reaching the hooks.
enum class Bypass : uint8_t {
  kNone,
  kExecutable,      // It has a malloc of its own.
  kEarlierLibrary,  // So has a library that comes before ours.
  kValgrind,
};

// What the library has to say, since it prints nothing unasked.
struct Notices {
  uint64_t bypass;  // A Bypass.
  // 1 if the allocator has functions of its own that could not be hooked.
  uint64_t unhooked_functions;
  // Sampled ones only, unless every call is inspected.
  uint64_t failed_allocations;
  uint64_t last_failure_size;
  int64_t last_failure_monotonic_nanos;
  uint64_t last_failure_site;  // Its id.
};

// What the kernel said of the process when it last looked, in bytes. Each is 0
// if it is not known.
struct Kernel {
  int64_t look_monotonic_nanos;
  uint64_t resident;
  // What the kernel cannot drop: anonymous and shared memory, swap included.
  uint64_t held;
  uint64_t peak_resident;
  uint64_t resident_at_heap_peak;
  uint64_t threads;
  // The least of its memory cgroup and those above it. The count is of the
  // cgroup that the ledger names, and is stored plus one.
  uint64_t limit;
  uint64_t oom_kills_plus_one;
  // `held` less shared memory, which a service would count in each process.
  uint64_t anonymous;
  uint64_t heap;  // Our own estimate, at that moment.
};

// What ties a process to a parent that had forked it before either was
// attached. Starts are the kernel's, in clock ticks since the boot.
struct Descent {
  uint64_t start_ticks;
  uint64_t parent_pid;  // 0 unless the parent runs the same program.
  uint64_t parent_start_ticks;
};

// All 0 unless `heapsift attach` loaded the library, into this process or into
// one that it was forked from. Older blocks and mappings are then not recorded.
struct Attachment {
  uint64_t is_attached;
  // Samples whose address was handed out again, with no free that we saw.
  uint64_t unseen_frees;
  // As in Kernel, at the attach.
  uint64_t anonymous;
  uint64_t peak_resident;
  Descent descent;
};

struct Header {
  Preamble preamble;
  Process process;
  Settings settings;
  Losses losses;
  // 1 if this ledger leaves out sites that have nothing in use, and 2 if some
  // of those were part of the peak.
  uint64_t omits_sites;
  Totals totals;
  Host host;
  // A header may end before any of the rest.
  RuntimeReport first_runtime;
  Runtimes runtimes;
  Notices notices;
  int64_t end_monotonic_nanos;  // Stored with the ending; else 0.
  Kernel kernel;
  // 1 if it could not tell a gate of a program or a child that it started.
  uint64_t has_unreported_starts;
  Attachment attachment;
  // Ids only rise, so this tells a new site from one that was left out.
  uint64_t last_site_id;
  RuntimeReport later_runtimes[3];
  // What forks have taken off the peak, since a child's starts at the heap that
  // it inherits. With it added, the peak is a mark that only ever rises.
  uint64_t peak_offset;
  // Those that threads have to themselves start at a cache line.
  uint64_t unused[2];
  LaneTotals lanes[kLanes];
};

template <typename SomeHeader>
constexpr auto& ReportOf(SomeHeader& header, RuntimeId runtime) {
  static_assert(kRuntimeCount <= 1 + std::size(Header{}.later_runtimes));
  return runtime == 0 ? header.first_runtime
                      : header.later_runtimes[runtime - 1];
}

// Stored ledgers have them at these offsets.
static_assert(
    offsetof(Header, process) == 48 && offsetof(Header, settings) == 184 &&
    offsetof(Header, losses) == 232 && offsetof(Header, totals) == 272 &&
    offsetof(Header, host) == 328 && offsetof(Header, first_runtime) == 352 &&
    offsetof(Header, runtimes) == 376 && offsetof(Header, notices) == 400 &&
    offsetof(Header, end_monotonic_nanos) == 448 &&
    offsetof(Header, kernel) == 456 &&
    offsetof(Header, has_unreported_starts) == 536 &&
    offsetof(Header, attachment) == 544 &&
    offsetof(Header, last_site_id) == 600 &&
    offsetof(Header, later_runtimes) == 608 && offsetof(Header, lanes) == 704);

// A reader may pass over a record that has this in its type.
inline constexpr uint32_t kSkippable = uint32_t{1} << 31;

enum class RecordType : uint32_t {
  kVacant = 0,  // Padding, or a record that is unfinished or retired.
  kModule,
  kSite,
  kSampleBlock,
  kString = kSkippable | 4,
  kSyntheticFrame,
  kLabelSet,
  kHistory,
  kRegionBlock,
  kCgroup,
};

struct RecordHeader {
  uint32_t size;  // In bytes, with this header; a multiple of the word size.
  RecordType type;
};

// How each record that is not vacant begins. Readers ignore the last two words,
// and a ledger leaves them 0.
struct Record {
  RecordHeader header;
  uint64_t copy;   // Where the ledger has it.
  uint64_t users;  // What keeps it from being retired.
};

// Followed by its path.
struct ModuleRecord {
  Record record;
  // Tells this module from others that have had its id.
  uint64_t stamp;
  uint16_t id;
  uint16_t path_size;
  uint8_t build_id_size;
  uint8_t segment_count;
  uint8_t is_executable;
  uint8_t unused;
  uint64_t bias;
  uint64_t file_identity;  // Stands in for a missing build id.
  CodeSegment segments[4];
  char build_id[64];
};

// What a site's samples are. The heap profile shows only the first kind.
enum class SiteKind : uint8_t {
  kMalloc,
  kMapping,
  kThread,
  kFailure,  // Only a stack, for the header to name.
};

struct SiteCounters {
  double allocated_objects;
  double allocated_bytes;
  // Two's complement, since a free can overtake the addition that it undoes.
  Weight live;
  // `live` as it was when the header's peak had that mark, saved before the
  // first change after that. A site with a lower mark than the header has not
  // changed since the peak.
  Weight at_peak;
  uint64_t peak_mark;
};

// How long a site's blocks lived, of those whose end was seen. `Count` is a
// number of blocks.
template <typename Count>
struct BasicLifetimes {
  // The first bucket ends here, and each later one at ten times the end of the
  // one before. The last has no end.
  static constexpr int64_t kFirstEndNanos = 1000;
  static constexpr size_t kBuckets = 9;
  // The coarse clock ticks at least this often.
  static constexpr int64_t kBriefNanos = 10'000'000;

  // Positions in `counts`. The buckets come first.
  enum : uint8_t {
    // In no bucket, since only the coarse clock could be read, and they lived
    // for about kBriefNanos at most.
    kBrief = kBuckets,
    // Of all those, the ones that their thread freed or resized before it
    // allocated anything else.
    kTemporary,
    kCounts,
  };

  Count counts[kCounts];
};
using SiteLifetimes = BasicLifetimes<uint64_t>;  // In Weight's fixed point.

// The totals of one stack, size class and label set. Followed by its frames,
// and those by its SiteLifetimes.
// There may be several of one site: threads that race may each add it, and
// each lane has its own.
struct SiteRecord {
  struct alignas(kWordSize) Shape {
    bool operator==(const Shape&) const = default;

    uint16_t depth;
    uint8_t end;  // A StackEnd.
    uint8_t size_class : 7;
    uint8_t has_lifetimes : 1;
    uint32_t labels : 24;  // The id of a label set, or 0.
    uint32_t kind : 8;     // A SiteKind.
  };
  struct alignas(kWordSize) Place {
    uint32_t number;  // What slots call it. Passed on when the site retires.
    // The rest is the writer's own.
    uint8_t index_level;
    uint8_t lane;  // Whose totals it counts in, from 1; 0 for the header's.
    uint16_t recent_ends;  // Of samples, since it last came up for retirement.
  };

  Record record;
  uint64_t id;  // Never used again by this process.
  // The sum of its frames' modules' stamps. If the reader's differs, then one
  // of the two records was replaced between its reads.
  uint64_t module_stamps;
  Place place;
  Shape shape;
  SiteCounters counters;
};

// A live sample, or a free slot.
struct SampleSlot {
  struct alignas(kWordSize) State {
    uint32_t site;           // Its number; 0 in a free slot.
    uint32_t doublings : 6;  // Of the weight, by thinning.
    // The rest is the writer's own.
    uint32_t detached : 1;
    uint32_t filter_level : 3;
    uint32_t version : 22;  // For a sample, the end of its serial number.
  };
  struct alignas(kWordSize) Birth {
    uint32_t tick;
    // Grows at each fork, and at each start of gperftools' heap profiler.
    uint32_t generation;
  };

  // The size of a block that creeps is off by up to half of this.
  static constexpr uint64_t kGridOfSizes = 4 << 10;

  uint64_t address;
  uint64_t size;
  uint64_t objects;  // In Weight's fixed point, before any doubling.
  Birth birth;  // For a block that realloc has changed, the last such call.
  State state;
  // A slot may end before either part of the rest. In ticks: how long realloc
  // is known to have carried the block along before that birth.
  uint32_t age_at_birth;
  uint32_t fine_birth;  // The writer's own.
  // Where it lay until it was moved for being a sample, and so where the other
  // blocks that it stands for lie; or 0.
  uint64_t home;
};

constexpr Weight SlotWeight(uint64_t size, uint64_t objects,
                            uint8_t doublings) {
  objects <<= doublings % 64;
  return {objects, objects * size};
}

// A mapping or a thread, or a free slot. It counts in its site's counters,
// where each thread has kUsualStackSize, but not in the header's totals.
struct RegionSlot {
  enum Flag : uint16_t {
    kOfAllocator = 1 << 0,
    kOfFile = 1 << 1,
    kShared = 1 << 2,
    kInaccessible = 1 << 3,  // Only reserved.
    // The address is a pthread_t, and the size that of its stack.
    kThread = 1 << 4,
    kDetached = 1 << 5,
    kBorrowedStack = 1 << 6,  // Its creator supplied the memory.
    // No thread of its own: it says that the one at its address was detached.
    kDetachment = 1 << 7,
    kCommitted = 1 << 8,  // It was inaccessible until an mprotect.
  };
  // A size of 0 stands for the default, which is most often this.
  static constexpr uint64_t kUsualStackSize = 8 << 20;

  struct alignas(kWordSize) Detail {
    uint64_t order : 48;  // Where regions overlap, the highest holds.
    uint64_t flags : 16;
  };

  uint64_t address;
  uint64_t size;
  Detail detail;
  SampleSlot::Birth birth;
  SampleSlot::State state;
};

// Followed by its slots, of samples or of regions.
struct SlotBlockRecord {
  Record record;
  uint32_t slot_count;
  uint32_t stride;  // At least up to the end of a slot's state.
};

// Followed by its text.
struct StringRecord {
  Record record;
  uint32_t id;
  uint32_t size;
};

// Names a frame that is no machine code, such as an interpreter's.
struct SyntheticFrameRecord {
  Record record;
  uint64_t frame;     // As it stands in stacks.
  uint32_t function;  // Ids of strings.
  uint32_t file;
  uint32_t line;
  uint32_t runtime;  // A RuntimeId.
};

// Followed by its labels.
struct LabelSetRecord {
  struct Label {
    uint32_t key;  // Ids of strings.
    uint32_t value;
  };

  Record record;
  uint32_t id;
  uint32_t count;
};

// Followed by its points, in no order. Times are ticks, as for births.
struct HistoryRecord {
  struct alignas(kWordSize) Point {
    uint32_t tick;  // 0 if unused.
    float live_bytes;
  };
  struct alignas(kWordSize) Extent {
    uint32_t count;
    uint32_t first_tick;  // Earlier points are of a site that had it before.
  };

  // These stand for a site in the histories of Kernel's figures.
  static constexpr uint64_t kResident = UINT64_MAX;
  static constexpr uint64_t kHeld = UINT64_MAX - 1;
  static constexpr uint64_t kAnonymous = UINT64_MAX - 2;

  Record record;
  uint64_t site;  // Its id, or 0 for the whole heap.
  Extent extent;
};

// Followed by the lines of /proc/self/cgroup that concern memory.
struct CgroupRecord {
  Record record;
  uint64_t size;
};

}  // namespace heapsift::v2

#endif  // HEAPSIFT_PROFILER_FORMAT_VERSION2_H_

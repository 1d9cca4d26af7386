// What the wrappers of mmap and pthread_create call. Nothing here waits for
// another thread, or changes errno.

#ifndef HEAPSIFT_PROFILER_RECORDER_REGIONS_H_
#define HEAPSIFT_PROFILER_RECORDER_REGIONS_H_

#include <cstddef>
#include <cstdint>

#include "profiler/format/version2.h"

namespace heapsift {

// The other functions may be called only if this holds.
bool RecordsRegions();

// A moment in the order of regions. One that precedes a call keeps its record
// from touching what other threads have done since.
enum class Moment : uint64_t {};
Moment CurrentMoment();
// The same, but later than every other.
Moment NewMoment();

// `flags` are those of a v2::RegionSlot. An allocator's mappings get no stack.
void RecordMapping(const void* start, size_t size, uint16_t flags,
                   bool may_replace);
// Returns the flags that the memory had.
uint16_t RecordUnmapping(const void* start, size_t size, Moment before);

// Reserved addresses have become writable, or only reserved again. Others stay
// as they were recorded.
void RecordCommitment(const void* start, size_t size, bool is_committed);

// What only its creator knows of a thread.
struct NewThread {
  uint64_t stack_size;
  Moment created;
  uint32_t site;
  uint16_t flags;
};
// Follow with one of the next two.
NewThread PrepareThread(size_t stack_size, uint16_t flags);
void RecordThread(const NewThread& thread, uintptr_t id);
void AbandonThread(const NewThread& thread);
void RecordMissedThread();
void RecordDetachment(uintptr_t thread, Moment detached);
void RecordJoin(uintptr_t thread, Moment before);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_REGIONS_H_

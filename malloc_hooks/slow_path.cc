#include "malloc_hooks/slow_path.h"

#include <algorithm>
#include <cstring>

#include "profiler/guards/guards.h"
#include "profiler/process/options.h"
#include "profiler/recorder/gate_link.h"

namespace heapsift {
namespace {

size_t OldSize(const Request& request) {
  if (request.old_block == nullptr || request.owner == nullptr) return 0;
  return IsGuarded(request.old_block)
             ? GuardedSizeBeforeFree(request.old_block)
             : request.owner->usable_size(request.old_block);
}

}  // namespace

Failure InjectedFailure(const Request& request) {
  if (request.must_not_fail) return Failure::kNone;
  const size_t old_size =
      ProfilerOptions().heap_limit != 0 ? OldSize(request) : 0;
  return PickFailure(request.size - std::min(request.size, old_size));
}

void* ServeGuarded(const Request& request) {
  if (request.may_be_invalid) return nullptr;
  if (request.old_block != nullptr && request.owner == nullptr) return nullptr;
  const size_t old_size = OldSize(request);
  void* block = AllocateGuarded(request.size, request.alignment);
  if (block != nullptr && request.old_block != nullptr) {
    memcpy(block, request.old_block, std::min(request.size, old_size));
    if (MayBeSampled(request.old_block)) RecordFree(request.old_block);
    request.owner->free(request.old_block);
  }
  return block;
}

// A program may use all the room that malloc_usable_size gives it.
size_t BytesKeptBy(const Request& request) {
  return request.old_block == nullptr || request.owner != nullptr
             ? OldSize(request)
             : SIZE_MAX;
}

void ClearNewPart(const Request& request, void* block, size_t kept) {
  if (block == nullptr || request.size > kLargestRequest) return;
  const size_t size = request.owner != nullptr
                          ? request.owner->usable_size(block)
                          : request.size;
  if (kept < size)
    ClearOldPointers(static_cast<char*>(block) + kept, size - kept);
}

void ReportFailedRequest(size_t size, Failure cause) {
  const int saved_errno = errno;
  RecordFailure(size, cause);
  errno = saved_errno;
}

void CountAfterwards(const void* block, size_t size) {
  if (!CountdownExpires(size)) return;
  if (const uint64_t interval = PlanAllocation(size).interval) {
    RecordAllocation(block, size, interval);
  }
}

}  // namespace heapsift

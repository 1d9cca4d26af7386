#include "malloc_hooks/slow_path.h"

#include <algorithm>
#include <cstring>

#include "profiler/guards/guards.h"
#include "profiler/process/options.h"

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

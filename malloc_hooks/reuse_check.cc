#include "malloc_hooks/reuse_check.h"

#include <cstddef>
#include <cstdint>

#include "base/atomic_words.h"
#include "malloc_hooks/allocator.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {
namespace {

constinit decltype(Allocator::malloc) unchecked_malloc = nullptr;
constinit decltype(Allocator::calloc) unchecked_calloc = nullptr;

[[gnu::always_inline]] inline void* CheckedForReuse(void* block) {
  if (MayBeSampled(block)) [[unlikely]] {
    RecordUnseenFree(block);
  }
  return block;
}

void* CheckedMalloc(size_t size) {
  return CheckedForReuse(unchecked_malloc(size));
}

void* CheckedCalloc(size_t count, size_t size) {
  return CheckedForReuse(unchecked_calloc(count, size));
}

void SwitchReuseCheck(bool is_on) {
  if ((Load(next_allocator.malloc) == CheckedMalloc) == is_on) return;
  Store(next_allocator.malloc, is_on ? CheckedMalloc : unchecked_malloc);
  Store(next_allocator.calloc, is_on ? CheckedCalloc : unchecked_calloc);
}

}  // namespace

void StartReuseCheck() {
  unchecked_malloc = next_allocator.malloc;
  unchecked_calloc = next_allocator.calloc;
  SwitchReuseCheck(true);
}

void CheckReuseBySample(const void* block) {
  constexpr uint64_t kFirstGaps = 64;
  constexpr uint64_t kGapsInTurn = 16;
  if (MayBeSampled(block)) RecordUnseenFree(block);
  const v2::Header& header = own_tables.records().header();
  const uint64_t samples = own_tables.totals().samples;
  SwitchReuseCheck(samples < kFirstGaps || samples % kGapsInTurn == 0 ||
                   Load(header.attachment.unseen_frees) != 0);
}

}  // namespace heapsift

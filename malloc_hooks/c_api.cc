// The library's side of heapsift.h.

#include <algorithm>
#include <cerrno>
#include <string_view>

#define HEAPSIFT_BUILDING_LIBRARY
#include "base/text.h"
#include "malloc_hooks/heapsift.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/process/options.h"
#include "profiler/recorder/labels.h"
#include "profiler/recorder/profiles.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {
namespace {

// A pool's first block may start where a sampled block from malloc does.
const void* KeyOf(const void* pooled_block) {
  return static_cast<const char*>(pooled_block) + 1;
}

[[gnu::noinline]] void RecordPooledBlock(const void* block, size_t size) {
  if (!TryToStart()) return thread_sampler.Ignore(size);
  if (ResumeProfiler()) {
    own_tables.fields().SetNotice(&v2::Notices::bypass, 0);
    thread_sampler.Restart();
    if (!CountdownExpires(size)) return;
  }
  const uint64_t interval = PlanAllocation(size).interval;
  if (interval != 0 && size <= kLargestRequest)
    RecordAllocation(KeyOf(block), size, interval);
}

}  // namespace

extern "C" {

HEAPSIFT_EXPORT void heapsift_record_alloc(const void* block, size_t size) {
  if (block != nullptr && CountdownExpires(size)) [[unlikely]] {
    RecordPooledBlock(block, size);
  }
}

HEAPSIFT_EXPORT void heapsift_record_free(const void* block) {
  if (block != nullptr && MayBeSampled(KeyOf(block))) [[unlikely]] {
    RecordFree(KeyOf(block));
  }
}

HEAPSIFT_EXPORT int heapsift_set_label(const char* key, const char* value) {
  EnsureStarted();
  const std::string_view name = key != nullptr ? key : "";
  const std::string_view text = value != nullptr ? value : "";
  // Profiles use those keys themselves.
  if (name.empty() || name == "bytes" || name == "kind" ||
      name == "inherited" ||
      std::max(name.size(), text.size()) > kLongestLabelText)
    return EINVAL;
  return ProcessIsProfiled() ? SetOwnLabel(name, text) : ENOTSUP;
}

HEAPSIFT_EXPORT int heapsift_dump(char* path, size_t path_size) {
  EnsureStarted();
  if (!ProcessIsProfiled()) return ENOTSUP;
  if (path == nullptr || path_size == 0) return Dump(DumpReason::kApi);
  Text name(path, path_size);
  return Dump(DumpReason::kApi, &name);
}

HEAPSIFT_EXPORT int heapsift_get_totals(heapsift_totals* totals) {
  EnsureStarted();
  if (totals == nullptr) return EINVAL;
  const ScopedDefaultFloatingPoint floating_point;
  const HeapTotals now = own_tables.totals();
  *totals = {.live_bytes = now.live_bytes,
             .peak_bytes = now.peak_bytes,
             .allocated_bytes = now.allocated_bytes,
             .samples = now.samples,
             .sample_bytes = ProcessIsProfiled() ? SampleInterval() : 0,
             .reserved = {}};
  return 0;
}

HEAPSIFT_EXPORT int heapsift_set_sample_bytes(uint64_t sample_bytes) {
  EnsureStarted();
  if (sample_bytes > kMaxSampleBytes) return EINVAL;
  if (!ProcessIsProfiled()) return ENOTSUP;
  SetSampleInterval(sample_bytes);
  thread_sampler.Restart();
  return 0;
}

}  // extern "C"
}  // namespace heapsift

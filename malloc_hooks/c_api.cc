// The library's side of heapsift.h.

#include <cerrno>

#define HEAPSIFT_BUILDING_LIBRARY
#include "base/text.h"
#include "malloc_hooks/heapsift.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/process/options.h"
#include "profiler/recorder/profiles.h"
#include "profiler/recorder/recorder.h"

namespace heapsift {
extern "C" {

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

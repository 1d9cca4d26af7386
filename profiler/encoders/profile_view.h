// What an encoder is to show of a snapshot.

#ifndef HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_
#define HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

struct ProfileView {
  // The in-use values, now or at the peak.
  const Amount& InUse(const Snapshot::Site& site) const {
    return at_peak ? site.at_peak : site.live;
  }
  bool Shows(const Snapshot::Site& site) const {
    return (site.allocated.objects | site.allocated.bytes |
            InUse(site).objects | InUse(site).bytes) != 0;
  }

  bool at_peak = false;
  // The sites are of mappings and threads. `allocated` is their count and size,
  // and `live` has their resident bytes, if those are known.
  bool of_regions = false;
  bool knows_residence = false;
  // Makes pprof open the profile on alloc_space, as Go's `allocs` does.
  bool prefer_allocated = false;
  // Alloy tells frames apart by address alone, so marks get addresses too.
  bool for_scrapers = false;
  int64_t time_nanos = 0;
  int64_t monotonic_nanos = 0;
  // Only for a difference: Parca reads any other value as one.
  int64_t duration_nanos = 0;
  uint64_t resident_bytes = 0;  // 0 if unknown.
  std::string_view note;        // A further comment.
};

// The frame that stands in for what is missing from a stack; empty if nothing
// is.
std::string_view RootFrameName(StackEnd end);

// What is amiss with Python's frames or objects; empty if nothing is.
std::string_view PythonTrouble(PythonState state);

// The lines that tell a reader how far to trust the profile.
void ForEachComment(const Snapshot& snapshot, const ProfileView& view,
                    absl::FunctionRef<void(std::string_view)> emit);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_

// Turns a reading into a profile.

#ifndef HEAPSIFT_CLI_SERVICE_ENCODING_H_
#define HEAPSIFT_CLI_SERVICE_ENCODING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/analysis/reading.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {

// The times and the RSS for a profile of `reading`, taken just now.
ProfileView ViewOf(const Reading& reading);

// Leave only one sort of site in the snapshot. For mappings and threads, it
// takes the form that ProfileView::of_regions describes.
void KeepOnlyBlocks(Reading& reading);
void KeepOnlyRegions(Reading& reading, ProfileView& view);

// Counts as in use only the blocks that are that old. `view` says so in `note`,
// which must outlive it. The snapshot must have its samples.
absl::Status KeepOnlyOlder(uint64_t age_nanos, Snapshot& snapshot,
                           ProfileView& view, std::string& note);

// Returns a gzipped profile.proto.
absl::StatusOr<std::string> EncodeReading(const Reading& reading,
                                          const ProfileView& view);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVICE_ENCODING_H_

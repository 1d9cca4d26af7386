// The one way from a capture to a profile, for `dump`, `serve` and `run`.

#ifndef HEAPSIFT_CLI_RENDER_PROFILE_H_
#define HEAPSIFT_CLI_RENDER_PROFILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/changes.h"
#include "cli/model/query.h"

namespace heapsift::cli {

struct ProfileOptions {
  Query query = {};
  // Shows mappings and threads instead of the heap.
  bool of_regions = false;
  bool for_scrapers = false;
  bool prefer_allocated = false;
  bool as_text = false;  // gperftools' format.

  // The present, since 1970.
  int64_t time_nanos = 0;
  // If set, the profile shows these, between the query's rows and earlier ones.
  const std::vector<Change>* changes = nullptr;
  int64_t duration_nanos = 0;
};

// Returns a gzipped profile.proto, or text. A capture of a profile keeps its
// own comments and times.
absl::StatusOr<std::string> FormatProfile(const Capture& capture,
                                          const ProfileOptions& options);

std::string Gzip(std::string_view bytes);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_PROFILE_H_

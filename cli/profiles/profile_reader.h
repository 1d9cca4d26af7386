// Reads the parts of a heap profile (profile.proto) that the CLI shows. The
// input is untrusted: every length, index and id is checked.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_

#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Each of the profile's samples is a site, with an id that means nothing in
// another profile. A mark such as [truncated] stays a named frame. Of the
// header, only the interval is filled in.
struct ParsedProfile {
  Snapshot snapshot;
  FrameNames names;
  std::vector<std::string> comments;
  std::unordered_map<uint64_t, Frame> frames_by_location;
};

// Parses an uncompressed profile.
absl::StatusOr<ParsedProfile> ParseProfile(absl::string_view encoded);

absl::StatusOr<std::string> ReadDecompressed(const std::string& path);

// Reads a profile file, gzipped or not.
absl::StatusOr<ParsedProfile> ReadProfile(const std::string& path);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_

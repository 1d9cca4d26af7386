// Parses a heap profile (profile.proto), ours or another tool's. The input is
// untrusted: every length, index and id is checked.
//
// A profile names its strings, functions and locations by number, so a small
// one can stand for any amount of text. Each is therefore stored once, and the
// limits below bound what is left.

#ifndef HEAPSIFT_CLI_SOURCES_PROFILE_READER_H_
#define HEAPSIFT_CLI_SOURCES_PROFILE_READER_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cli/model/capture.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {

inline constexpr absl::string_view kTextProfileStart = "heap profile:";
inline constexpr size_t kMostProfileBytes = size_t{1} << 30;  // Unpacked.
// In one stack, with the inlined ones.
inline constexpr size_t kMostCallsInStack = 16'384;

// Each of the profile's samples is a site, whose id means nothing elsewhere. A
// mark such as [truncated] stays a named frame. Of the header, only the
// interval is filled in.
struct ParsedProfile {
  Snapshot snapshot;
  FrameNames names;
  ProfileFile file;
};

// Takes the unpacked bytes.
absl::StatusOr<ParsedProfile> ParseProfile(absl::string_view encoded);

// Reads a file, gzipped or not.
absl::StatusOr<std::string> ReadUnpacked(const std::string& path);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_PROFILE_READER_H_

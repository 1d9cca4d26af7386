// Reads the parts of a heap profile (profile.proto) that the CLI shows. The
// input is untrusted: every length, index and id is checked.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace heapsift::cli {

struct Profile {
  struct Frame {
    std::string function;  // Mangled; empty if unknown.
    std::string module;    // A path; empty if unknown.
    uint64_t offset = 0;   // In the module's file, or else the address.
  };
  struct Sample {
    std::vector<size_t> stack;  // Indexes into `frames`, leaf first.
    int64_t allocated_bytes = 0;
    int64_t in_use_bytes = 0;
  };

  std::vector<Frame> frames;
  std::vector<Sample> samples;
  std::vector<std::string> comments;
};

// Parses an uncompressed profile.
absl::StatusOr<Profile> ParseProfile(absl::string_view encoded);

// Reads a profile file, gzipped or not.
absl::StatusOr<Profile> ReadProfile(const std::string& path);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_READER_H_

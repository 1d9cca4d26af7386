// Makes a capture of a profile file, so that commands treat it as they do a
// ledger.

#ifndef HEAPSIFT_CLI_SOURCES_PROFILE_CAPTURE_H_
#define HEAPSIFT_CLI_SOURCES_PROFILE_CAPTURE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/model/capture.h"
#include "cli/sources/profile_reader.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

// By its name, or else by its first bytes.
bool IsProfileFile(const std::string& path);

// <program>.<pid>.<start time>.<sequence>.<reason>.pb.gz
struct ProfileName {
  std::string program;
  uint64_t pid = 0;
  std::string reason;
  int64_t start_seconds = 0;
};

std::optional<ProfileName> ParseProfileName(const std::string& file_name);

// What the summary needs of a profile. A build can write thousands, so the
// profiles themselves are not kept.
struct ProfileDigest {
  bool is_final() const {
    return name.reason == "exit" || name.reason == "recovered";
  }

  std::string path;
  ProfileName name;
  double in_use = 0;  // In bytes, as is the next.
  double allocated = 0;
};

// Fills in the header of `profile` from the facts in its comments.
void ReadFacts(ParsedProfile& profile);

// With `names`, frames get lines from whichever of their files are here.
// Without, they stay as they are, and the capture has no calls. Errors name the
// file.
absl::StatusOr<Capture> CaptureProfile(const std::string& path,
                                       NameCache* names);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_PROFILE_CAPTURE_H_

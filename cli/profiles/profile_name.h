// Reads the names that profile files are given.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_NAME_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_NAME_H_

#include <cstdint>
#include <optional>
#include <string>

namespace heapsift::cli {

// <program>.<pid>.<start time>.<sequence>.<reason>.pb.gz
struct ProfileName {
  std::string program;
  std::string pid;
  std::string reason;
  int64_t start_seconds = 0;
};

std::optional<ProfileName> ParseProfileName(const std::string& file_name);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_NAME_H_

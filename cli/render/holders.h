// Holders in words, in JSON, and as stacks.

#ifndef HEAPSIFT_CLI_RENDER_HOLDERS_H_
#define HEAPSIFT_CLI_RENDER_HOLDERS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/explanation.h"
#include "cli/model/holders.h"

namespace heapsift::cli {

// "g_broker->audit_[*]", or "the main thread's stack". Empty without a root.
std::string PathOf(const Holder& holder);
// "Session and Subscription".
std::string NameCycle(const Holder& holder);

// "held by g_broker->audit_[*]", or "lost".
std::string DescribeHolder(const Holder& holder, size_t longest_path);
// "52% held by g_broker->audit_[*]", for each of the largest few. A last one
// has the rest.
std::vector<std::string> DescribeHolders(const HolderShares& shares,
                                         size_t longest_path);

// In JSON.
const char* KeyOf(Holder::State state);
const char* KeyOf(Holder::Doubt doubt);

// From the root, each with the whole path so far. Never empty.
std::vector<std::string> FramesOfHolder(const Holder& holder);

// A gzipped profile.proto with those frames.
absl::StatusOr<std::string> FormatHoldersProfile(const Explanation& explanation,
                                                 int64_t time_nanos);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_HOLDERS_H_

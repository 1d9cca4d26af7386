// Gives the stacks of two captures one set of calls, so that the same line is
// the same Call in both, and leads the same stacks. The builds may differ:
//
//   A module     is the executable, or a library by its name without a version.
//   A file       is known by its path, by the end of that, or by its functions.
//   A function   is known by its file and its plain name, whether it was cloned
//                or inlined.
//   A line       is followed within its function, as moved_lines.h describes.
//
// Only what both captures know can be compared. Where one lacks a module's
// lines, the other's are dropped. Code that has no name is known by its offset
// in one build, and across two only by its module.

#ifndef HEAPSIFT_CLI_ANALYSIS_COMMON_CALLS_H_
#define HEAPSIFT_CLI_ANALYSIS_COMMON_CALLS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "cli/model/query.h"

namespace heapsift::cli {

// Which of two captures.
enum Era : uint8_t { kBase, kNew };

class CommonCalls {
 public:
  // What is known of a common call besides.
  struct Descent {
    // Its function occurs in both captures, or they are of one build of it.
    bool is_in_both_builds = false;
    uint32_t base_line = 0;        // 0 unless it has moved.
    bool is_only_in_base = false;  // Then its line is the base's.
    // It stands for more than a line, since one capture knows no more.
    bool has_lost_line = false;
    bool has_lost_name = false;
  };

  struct Side {
    const Capture& capture;
    std::span<const Row> rows;
  };

  // The captures must outlive this. `is_one_run` if both are of one process.
  CommonCalls(const std::array<Side, 2>& sides, bool is_one_run);

  // Never empty.
  Calls Of(Era era, uint32_t stack) const;
  // `call` must be one of ours.
  const Descent& DescentOf(const Call& call) const {
    return descents_.at(&call);
  }

 private:
  class Builder;

  std::array<const Stacks*, 2> stacks_;
  std::deque<Call> calls_;
  absl::flat_hash_map<const Call*, Descent> descents_;
  // By Era, and then by a capture's own call. One that is dropped has no entry.
  std::array<absl::flat_hash_map<const Call*, const Call*>, 2> common_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_COMMON_CALLS_H_

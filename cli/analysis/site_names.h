// What a stack is called in a list of allocation sites.

#ifndef HEAPSIFT_CLI_ANALYSIS_SITE_NAMES_H_
#define HEAPSIFT_CLI_ANALYSIS_SITE_NAMES_H_

#include <string>
#include <vector>

#include "base/stack_trace.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// A function that allocates, with its nearest callers: printable, leaf first,
// never empty. The function alone would often be one wrapper, such as zmalloc,
// for the whole program.
using SiteName = std::vector<std::string>;

class SiteNames {
 public:
  // `names` has the frames of `snapshot`, and must outlive this.
  SiteNames(const Snapshot& snapshot, const FrameNames& names);

  SiteName Of(const StackTrace& stack) const;

 private:
  const FrameNames& names_;
  // By position in `names_`: one or more, inlined ones first.
  std::vector<std::vector<std::string>> functions_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_SITE_NAMES_H_

// The shared pages that earlier processes of a service have counted.
//
// A file's page is known by its offset, and one that is shared since a fork by
// its physical frame. Where the kernel hides those, an address has to do. It
// then stands for one page in a parent and its children, or else in siblings
// that have no children of their own to share it with.

#ifndef HEAPSIFT_CLI_ACCOUNTING_COUNTED_PAGES_H_
#define HEAPSIFT_CLI_ACCOUNTING_COUNTED_PAGES_H_

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "cli/accounting/process_image.h"
#include "cli/accounting/ranges.h"

namespace heapsift::cli {

class CountedPages {
 public:
  struct Relations {
    uint64_t pid = 0;
    uint64_t parent_pid = 0;
    bool has_children = false;
  };

  // Parents come before their children.
  void BeginProcess(Relations relations) { current_ = relations; }

  // Returns the parts of the process's runs that no earlier process had.
  std::vector<PageRun> Count(const ProcessImage& image);
  // The same for a whole area of a file: whether it is new.
  bool CountArea(const Area& area);

  bool has_guessed() const { return has_guessed_; }

 private:
  using FileId = std::pair<uint64_t, uint64_t>;

  std::vector<Range> FreshInFile(const Area& area, Range range);
  std::vector<Range> FreshByFrame(Range range,
                                  std::span<const uint64_t> frames);
  std::vector<Range> FreshByAddress(Range range);

  Relations current_;
  std::map<FileId, RangeSet> by_file_;
  std::map<uint64_t, std::vector<bool>>
      frames_;  // In blocks, as they are sparse.
  std::map<uint64_t, RangeSet> by_process_;
  std::map<uint64_t, RangeSet> of_childless_by_parent_;
  bool has_guessed_ = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_COUNTED_PAGES_H_

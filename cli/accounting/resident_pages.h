// Says how much of a range is resident, and counts what processes share once.

#ifndef HEAPSIFT_CLI_ACCOUNTING_RESIDENT_PAGES_H_
#define HEAPSIFT_CLI_ACCOUNTING_RESIDENT_PAGES_H_

#include <cstdint>
#include <vector>

#include "cli/accounting/counted_pages.h"
#include "cli/accounting/process_image.h"
#include "cli/accounting/ranges.h"

namespace heapsift::cli {

class ResidentPages {
 public:
  // Leaves out what is in `counted`, and then adds this process's pages to it.
  ResidentPages(const ProcessImage& image, CountedPages* counted);

  double BytesIn(Range range) const {
    return range.empty() ? 0 : BytesBelow(range.end) - BytesBelow(range.start);
  }
  // What the kernel counts, but no page was found for.
  double unlocated_bytes() const { return unlocated_bytes_; }

 private:
  struct Run {
    Range range;
    double weight;
    double bytes_below;
  };

  // Takes `bytes` to be spread over the skipped areas of files, or the others.
  void Spread(double bytes, bool in_files, const ProcessImage& image,
              CountedPages* counted);
  double BytesBelow(uint64_t address) const;

  std::vector<Run> runs_;
  double unlocated_bytes_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_RESIDENT_PAGES_H_

#include "cli/layout/kept_files.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "cli/system/proc.h"

namespace heapsift::cli {

// Only smaps says which areas are locked. But locking gives a range an area of
// its own and brings all its pages in, so only such areas can make up the
// kernel's total.
void FindKeptFiles(const ProcessImage& image, Accounts& accounts) {
  std::vector<double> present(image.areas.size());
  auto in_tmpfs = static_cast<double>(image.shared_memory_bytes);
  for (const PageRun& run : image.runs) {
    const auto bytes = static_cast<double>(run.range.size());
    present[run.area] += bytes;
    const Area& area = image.areas[run.area];
    if (run.owner == PageRun::kFile &&
        (area.kind == Area::kSharedMemory || IsAttachedFile(area.name)))
      in_tmpfs -= bytes;
  }
  double whole_files = 0;
  double whole_others = 0;
  for (size_t i = 0; i < image.areas.size(); ++i) {
    const Area& area = image.areas[i];
    if (area.skipped && area.kind == Area::kSharedMemory) in_tmpfs = 0;
    if (present[i] < static_cast<double>(area.range.size())) continue;
    (area.kind == Area::kFile ? whole_files : whole_others) += present[i];
  }
  const auto within_files = [&](double bytes) {
    return std::max(std::min(bytes, accounts.parts[kFiles]), 0.0);
  };
  const auto locked = static_cast<double>(image.locked_bytes);
  accounts.locked_in_files =
      within_files(std::min(locked - whole_others, whole_files));
  accounts.perhaps_locked_in_files = within_files(locked);
  accounts.tmpfs_in_files = within_files(in_tmpfs);
}

}  // namespace heapsift::cli

#include "cli/accounting/host_words.h"

#include <algorithm>

namespace heapsift::cli {

bool HostWords::Load(uint64_t block) {
  const auto run = std::ranges::partition_point(
      image_.runs,
      [&](const PageRun& other) { return other.range.end <= block; });
  if (!permitted() || run == image_.runs.end() || !run->range.Holds(block) ||
      run->owner == PageRun::kFile) {
    return false;
  }
  ++reads_;
  const bool read = image_.memory->Read(block, words_.data(), kBlockSize);
  loaded_ = read ? block : kNothing;
  return read;
}

}  // namespace heapsift::cli

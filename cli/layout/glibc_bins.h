// Recognises the freed chunks that glibc has not merged with their neighbours.
//
// By its header, a chunk in a fast bin or in a thread's cache is in use. What
// gives it away is its first word, which links it to the next of its size. From
// glibc 2.32 on, that link is mixed with its own address, so that the program's
// own data hardly ever looks like one. A cached chunk's second word is a key,
// which the next one has too.

#ifndef HEAPSIFT_CLI_LAYOUT_GLIBC_BINS_H_
#define HEAPSIFT_CLI_LAYOUT_GLIBC_BINS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "cli/layout/pages.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

enum class GlibcBin : uint8_t { kNone, kFast, kThreadCache };

class GlibcBins {
 public:
  // `heaps` is where chunks lie. `blocks` are the addresses of some that are in
  // use. If those look freed, no chunk is recognised.
  GlibcBins(RangeSet heaps, std::span<const uint64_t> blocks, HostWords& words);

  // For a chunk that is in use by its header.
  GlibcBin BinOf(Range chunk);

 private:
  bool MistakesBlocksInUse(std::span<const uint64_t> blocks);
  bool MayBeLink(uint64_t address) const;
  GlibcBin ByProtectedLink(Range chunk, uint64_t next);
  // The word that follows a link's target. Empty once the reads are used up.
  std::optional<uint64_t> WordAfter(uint64_t target);

  RangeSet heaps_;
  HostWords& words_;
  HostWords targets_;  // Apart, so that the walk keeps its page.
  uint64_t last_read_;
  std::optional<uint64_t> cache_key_;
  bool protects_links_ = false;
  bool is_reliable_ = true;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_GLIBC_BINS_H_

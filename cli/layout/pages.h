// Looks at a process's pages: how much of a range is resident, with what
// processes share counted once, and what its words hold.

#ifndef HEAPSIFT_CLI_LAYOUT_PAGES_H_
#define HEAPSIFT_CLI_LAYOUT_PAGES_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cli/model/memory.h"
#include "cli/system/process_image.h"

namespace heapsift::cli {

// The shared pages that earlier processes of a service have counted.
//
// A file's page is known by its offset, and one that is shared since a fork by
// its physical frame. Where the kernel hides those, an address has to do. It
// then stands for one page in a parent and its children, or else in siblings
// that have no children of their own to share it with.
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

class ResidentPages {
 public:
  // Leaves out what is in `counted`, and then adds this process's pages to it.
  ResidentPages(const ProcessImage& image, CountedPages* counted);

  double BytesIn(Range range) const {
    return range.empty() ? 0 : BytesBelow(range.end) - BytesBelow(range.start);
  }
  // What the kernel counts, but no page was found for.
  double unlocated_bytes() const { return unlocated_bytes_; }
  // Whether or not an earlier process has counted them.
  double bytes_shared_since_fork() const { return bytes_shared_since_fork_; }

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
  double bytes_shared_since_fork_ = 0;
};

// Reads a running process's memory, which is untrusted and changes meanwhile.
// It reads only pages that are present, so that none is brought in for us.
class HostWords {
 public:
  explicit HostWords(const ProcessImage& image) : image_(image) {}

  bool permitted() const { return image_.memory != nullptr; }

  // Empty also for an address that is not aligned.
  std::optional<uint64_t> At(uint64_t address) {
    const uint64_t offset = address % kBlockSize;
    if (offset % sizeof(uint64_t) != 0 ||
        (address - offset != loaded_ && !Load(address - offset))) {
      return std::nullopt;
    }
    return words_[offset / sizeof(uint64_t)];
  }

  // The measure of the work done.
  uint64_t reads() const { return reads_; }

  static constexpr uint64_t kBlockSize = 4096;

 private:
  static constexpr uint64_t kNothing = 1;

  bool Load(uint64_t block);

  const ProcessImage& image_;
  uint64_t loaded_ = kNothing;
  uint64_t reads_ = 0;
  std::array<uint64_t, kBlockSize / sizeof(uint64_t)> words_ = {};
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_PAGES_H_

// A process whose memory and ledger are whatever an input says.

#ifndef HEAPSIFT_CLI_FUZZ_MADE_HOST_H_
#define HEAPSIFT_CLI_FUZZ_MADE_HOST_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "cli/system/process_image.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::fuzz {

inline constexpr uint64_t kPage = 4096;

// An input is a list of these.
struct Step {
  enum Kind : uint64_t { kStore, kSample, kRegion, kAbsentPage, kKinds };

  uint64_t kind;  // With a region's flags above the lowest byte.
  uint64_t address;
  uint64_t value;
};

// It aborts if a read would bring in a page, or if reads do not end.
class MadeHost final : private ByteSource {
 public:
  MadeHost(std::vector<cli::Area> areas, AllocatorKind allocator,
           std::string_view input);

  const cli::ProcessImage& image() const { return image_; }
  const Snapshot& snapshot() const { return snapshot_; }
  Snapshot& snapshot() { return snapshot_; }
  // By address. The others are 0.
  const std::map<uint64_t, uint64_t>& words() const { return words_; }

  void AllowAbsentPages(bool is_allowed) { allows_absent_pages_ = is_allowed; }

 private:
  bool Read(uint64_t address, void* out, size_t size) const override;
  void Apply(const Step& step);

  std::map<uint64_t, uint64_t> words_;
  std::set<uint64_t> absent_pages_;
  cli::ProcessImage image_;
  Snapshot snapshot_;
  bool allows_absent_pages_ = false;
  mutable size_t reads_ = 0;
};

}  // namespace heapsift::fuzz

#endif  // HEAPSIFT_CLI_FUZZ_MADE_HOST_H_

// Ranges of addresses, or of offsets in a file.

#ifndef HEAPSIFT_CLI_MODEL_RANGES_H_
#define HEAPSIFT_CLI_MODEL_RANGES_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace heapsift::cli {

struct Range {
  // A size from a ledger may be anything.
  static Range Of(uint64_t start, uint64_t size) {
    return {start, start + std::min(size, UINT64_MAX - start)};
  }

  uint64_t size() const { return empty() ? 0 : end - start; }
  bool empty() const { return end <= start; }
  bool Holds(uint64_t address) const {
    return start <= address && address < end;
  }
  Range Within(Range other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }

  uint64_t start = 0;
  uint64_t end = 0;
};

// Ranges that touch become one.
class RangeSet {
 public:
  void Add(Range range);
  // Returns the parts of `range` that were in the set.
  std::vector<Range> Take(Range range);

  // The parts of `range` that are in the set, or that are not. In order.
  std::vector<Range> Inside(Range range) const;
  std::vector<Range> Outside(Range range) const;
  std::vector<Range> All() const { return Inside({0, UINT64_MAX}); }
  // The range that holds `address`, or an empty one.
  Range Around(uint64_t address) const;

 private:
  std::map<uint64_t, uint64_t> starts_by_end_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_RANGES_H_

// Finds where the lines of a function have gone in another build. There is no
// source to compare, so a line is known by what it does: what it calls, the
// size of its blocks and how much it holds.

#ifndef HEAPSIFT_CLI_ANALYSIS_MOVED_LINES_H_
#define HEAPSIFT_CLI_ANALYSIS_MOVED_LINES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace heapsift::cli {

struct LineUse {
  double bytes = 0;  // Held by the stacks that pass through it.
  // Those of the largest of them.
  uint32_t callee = 0;
  uint32_t size_class = 0;
  double largest = -1;
};

using LineUses = std::map<uint32_t, LineUse>;  // By number.

struct LinePair {
  uint32_t before = 0;
  uint32_t after = 0;
  bool is_alike = false;  // In both callee and size.
};

// Each line is in one pair at most. `unit` is about the least that one holds.
// It spends `candidates` on the pairs that it weighs, and without enough of
// those pairs lines by their numbers.
std::vector<LinePair> PairLines(LineUses before, LineUses after, double unit,
                                size_t& candidates);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_MOVED_LINES_H_

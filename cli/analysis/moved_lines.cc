// As in a patience diff, lines that can only be each other are paired first,
// wherever they are. The rest keep their order, and get the pairs that have the
// most evidence in all.

#include "cli/analysis/moved_lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

namespace heapsift::cli {
namespace {

// A line that holds far less may be another, which few samples have hit.
constexpr double kMostChangeOfSureLine = 4;

using NumberedUse = std::pair<uint32_t, LineUse>;

std::pair<uint32_t, uint32_t> LookOf(const LineUse& use) {
  return {use.callee, use.size_class};
}

void PairUniqueLines(LineUses& before, LineUses& after,
                     std::vector<LinePair>& pairs) {
  std::map<std::pair<uint32_t, uint32_t>, std::array<std::vector<uint32_t>, 2>>
      by_look;
  for (const auto& [line, use] : before)
    by_look[LookOf(use)][0].push_back(line);
  for (const auto& [line, use] : after) by_look[LookOf(use)][1].push_back(line);
  for (const auto& [look, lines] : by_look) {
    if (lines[0].size() != 1 || lines[1].size() != 1) continue;
    const auto [less, more] =
        std::minmax({before[lines[0][0]].bytes, after[lines[1][0]].bytes});
    if (more > kMostChangeOfSureLine * less) continue;
    pairs.push_back({lines[0][0], lines[1][0], true});
    before.erase(lines[0][0]);
    after.erase(lines[1][0]);
  }
}

// The logarithm lets neither one large line nor several stray samples outvote
// all else. 0 if the two have nothing in common.
double EvidenceFor(const NumberedUse& before, const NumberedUse& after,
                   double unit) {
  // These only settle ties, for more pairs and then for less movement.
  constexpr double kOfAnyPair = 1e-3;
  constexpr double kOfEachLineMoved = 1e-6;
  const bool has_stayed = before.first == after.first;
  const int likeness =
      LookOf(before.second) == LookOf(after.second)               ? 2
      : has_stayed || before.second.callee == after.second.callee ? 1
                                                                  : 0;
  const double common =
      std::max(std::min(before.second.bytes, after.second.bytes), 0.0);
  const double moved =
      std::abs(static_cast<double>(before.first) - after.first);
  return likeness * (std::log1p(common / unit) + kOfAnyPair) -
         kOfEachLineMoved * std::log1p(moved);
}

void PairInOrder(const std::vector<NumberedUse>& before,
                 const std::vector<NumberedUse>& after, double unit,
                 std::vector<LinePair>& pairs) {
  // The most evidence that the lines from these two positions on can have.
  std::vector best(before.size() + 1, std::vector<double>(after.size() + 1));
  for (size_t i = before.size(); i-- > 0;) {
    for (size_t j = after.size(); j-- > 0;) {
      best[i][j] = std::max(
          {best[i + 1][j], best[i][j + 1],
           best[i + 1][j + 1] + EvidenceFor(before[i], after[j], unit)});
    }
  }
  for (size_t i = 0, j = 0; i < before.size() && j < after.size();) {
    if (best[i][j] == best[i + 1][j]) {
      ++i;
    } else if (best[i][j] == best[i][j + 1]) {
      ++j;
    } else {
      pairs.push_back({before[i].first, after[j].first,
                       LookOf(before[i].second) == LookOf(after[j].second)});
      ++i;
      ++j;
    }
  }
}

}  // namespace

std::vector<LinePair> PairLines(LineUses before, LineUses after, double unit,
                                size_t& candidates) {
  std::vector<LinePair> pairs;
  PairUniqueLines(before, after, pairs);
  if (before.size() * after.size() <= candidates) {
    candidates -= before.size() * after.size();
    PairInOrder({before.begin(), before.end()}, {after.begin(), after.end()},
                unit, pairs);
    return pairs;
  }
  for (const auto& [line, use] : before) {
    if (after.contains(line)) pairs.push_back({line, line});
  }
  return pairs;
}

}  // namespace heapsift::cli

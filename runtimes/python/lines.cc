#include "runtimes/python/lines.h"

#include <algorithm>
#include <cstddef>

namespace heapsift {
namespace {

using Table = std::span<const uint8_t>;

// Pairs of steps: to the next instruction that starts a line, and to that line.
int64_t ByStarts(Table table, int64_t line, int64_t offset) {
  for (size_t i = 0; i + 1 < table.size() && (offset -= table[i]) >= 0; i += 2)
    line += static_cast<int8_t>(table[i + 1]);
  return line;
}

// Pairs of a length and a step to its line.
int64_t ByLengths(Table table, int64_t line, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto step = static_cast<int8_t>(table[i + 1]);
    if (step != kNoLine) line += step;
    if ((offset -= table[i]) < 0) return step != kNoLine ? line : 0;
  }
  return 0;
}

// In groups of six bits, the lowest first, with the sign in the lowest bit.
int64_t SignedNumberAt(Table table, size_t at) {
  int64_t number = 0;
  for (int shift = 0; at < table.size() && shift < 36; ++at, shift += 6) {
    number |= int64_t{table[at] & 63} << shift;
    if ((table[at] & 64) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// Each entry starts with a byte that has its top bit set, then its kind in four
// bits, and its length in three.
int64_t ByEntries(Table table, int64_t line, int64_t offset) {
  enum Kind : uint8_t { kSameLine = 10, kNoColumns = 13, kNoLine = 15 };
  for (size_t i = 0; i < table.size(); ++i) {
    if (table[i] < 128) continue;
    const int kind = table[i] >> 3 & 15;
    if (kind >= kSameLine && kind != kNoLine)
      line +=
          kind < kNoColumns ? kind - kSameLine : SignedNumberAt(table, i + 1);
    if ((offset -= int64_t{2} * ((table[i] & 7) + 1)) < 0)
      return kind != kNoLine ? line : 0;
  }
  return 0;
}

}  // namespace

uint32_t PythonLineAt(int minor, Table table, uint32_t first_line,
                      int64_t offset) {
  if (offset < 0) return first_line;
  const auto decode =
      minor > 10 ? ByEntries : (minor == 10 ? ByLengths : ByStarts);
  return std::clamp<int64_t>(decode(table, first_line, offset), 0, INT32_MAX);
}

}  // namespace heapsift

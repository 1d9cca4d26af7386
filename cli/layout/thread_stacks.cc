#include "cli/layout/thread_stacks.h"

#include <algorithm>
#include <optional>

#include "base/arch.h"
#include "cli/model/memory.h"

namespace heapsift::cli {
namespace {

// Thread-local variables may lie above it.
constexpr uint64_t kMostAboveDescriptor = 4 << 20;

// A thread id that is a multiple of the page size, with the pointer that
// follows it, would otherwise pass for an extent.
constexpr uint64_t kLargestStack = uint64_t{64} << 30;

// Looks among the words of `where`.
Range FindExtent(HostWords& words, Range where, uint64_t page_size) {
  // Not by the end alone, since `at` may wrap.
  for (uint64_t at = where.start; where.Holds(at); at += 8) {
    const uint64_t start = words.At(at).value_or(0);
    if (start == 0 || start % page_size != 0 || start > at) continue;
    // A size that was asked for need not be whole pages.
    const Range extent = Range::Of(start, words.At(at + 8).value_or(0));
    if (extent.Holds(at) && extent.end - at < kMostAboveDescriptor &&
        extent.size() < kLargestStack) {
      return extent;
    }
  }
  return {};
}

bool FollowsGuard(const ProcessImage& image, size_t index) {
  constexpr uint64_t kLargestGuard = 64 << 10;
  if (index == 0 || index >= image.areas.size()) return false;
  const Area& area = image.areas[index];
  const Area& guard = image.areas[index - 1];
  return area.kind == Area::kAnonymous && area.writable &&
         guard.kind == Area::kAnonymous && !guard.accessible &&
         guard.range.end == area.range.start &&
         guard.range.size() <= kLargestGuard;
}

}  // namespace

Range StackOfThread(const ProcessImage& image, HostWords& words,
                    uint64_t thread) {
  if (words.permitted()) {
    return FindExtent(words, Range::Of(thread, kLongestDescriptor),
                      image.page_size);
  }
  const auto area = std::ranges::partition_point(
      image.areas,
      [&](const Area& other) { return other.range.end <= thread; });
  return FollowsGuard(image, area - image.areas.begin()) &&
                 area->range.Holds(thread)
             ? area->range.Within({0, thread + kLongestDescriptor})
             : Range{};
}

Range StackInArea(const ProcessImage& image, HostWords& words, size_t area) {
  if (!FollowsGuard(image, area)) return {};
  const Range range = image.areas[area].range;
  if (!words.permitted()) return range;
  const Range extent = FindExtent(
      words, range.Within({range.end - HostWords::kBlockSize, range.end}),
      image.page_size);
  return extent.start == image.areas[area - 1].range.start ? extent : Range{};
}

// The thread's id becomes 0 at its end. A join makes it -1, or unmaps it.
bool HasEndedUnjoined(HostWords& words, uint64_t thread, bool on_musl) {
  const std::optional<uint64_t> word = words.At(
      thread + (on_musl ? kThreadIdOffsetInMusl : kThreadIdOffsetInGlibc));
  return word && static_cast<uint32_t>(*word) == 0;
}

}  // namespace heapsift::cli

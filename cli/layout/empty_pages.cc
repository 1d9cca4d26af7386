#include "cli/layout/empty_pages.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {
namespace {

// What one small block can keep resident: a usual slab, span or page.
std::optional<uint64_t> SpanOf(AllocatorKind allocator) {
  switch (allocator) {
    case AllocatorKind::kJemalloc:
      return 16 << 10;
    case AllocatorKind::kTcmalloc:
      return 32 << 10;
    case AllocatorKind::kMimalloc:
      return 64 << 10;
    default:
      return std::nullopt;
  }
}

// Of stretches that start at 0 or later.
double LengthOfUnion(std::vector<std::pair<double, double>> stretches) {
  std::ranges::sort(stretches);
  double length = 0;
  double reached = 0;
  for (const auto& [start, end] : stretches) {
    length += std::max(end - std::max(start, reached), 0.0);
    reached = std::max(reached, end);
  }
  return length;
}

bool IsAllZero(HostWords& words, uint64_t block) {
  for (uint64_t at = 0; at < HostWords::kBlockSize; at += sizeof(uint64_t)) {
    if (words.At(block + at) != 0) return false;
  }
  return true;
}

}  // namespace

// Each of the blocks that a sample stands for may have a span to itself, on
// either side of the sample. Where blocks are dense those stretches overlap, so
// their union is what counts. Distances are in resident bytes.
std::optional<BesideBlocks> FreeBesideBlocks(
    AllocatorKind allocator, std::span<const Snapshot::Sample> samples,
    const RangeSet& held, const ResidentPages& pages) {
  // Blocks are seldom spread more thinly than one in this many.
  constexpr double kLikelyThinning = 16;
  const std::optional<uint64_t> span = SpanOf(allocator);
  if (!span) return std::nullopt;
  std::map<uint64_t, double> bytes_below;
  double total = 0;
  for (const Range range : held.All()) {
    bytes_below[range.start] = total;
    total += pages.BytesIn(range);
  }
  std::vector<std::pair<double, double>> likely;
  std::vector<std::pair<double, double>> at_worst;
  double in_use = 0;
  for (const Snapshot::Sample& sample : samples) {
    const Range around = held.Around(sample.address);
    if (around.empty() || sample.size >= *span) continue;
    const double place = bytes_below[around.start] +
                         pages.BytesIn({around.start, sample.address});
    const auto within = [&](double reach) {
      return std::pair(std::max(place - reach, 0.0),
                       std::min(place + reach, total));
    };
    const double reach = BlocksOf(sample) * static_cast<double>(*span);
    at_worst.push_back(within(reach));
    likely.push_back(
        within(std::min(reach, kLikelyThinning * BytesOf(sample))));
    in_use += BytesOf(sample);
  }
  return BesideBlocks{
      std::max(LengthOfUnion(std::move(likely)) - in_use, 0.0),
      std::max(LengthOfUnion(std::move(at_worst)) - in_use, 0.0)};
}

double UnusedInHugePages(const ProcessImage& image, const RangeSet& held,
                         HostWords& words) {
  constexpr uint64_t kMostReads = 1024;
  const uint64_t blocks_per_read =
      1 + image.huge_page_bytes / HostWords::kBlockSize / kMostReads;
  const uint64_t step = blocks_per_read * HostWords::kBlockSize;
  // At even steps, the reads could all fall on the headers of pages.
  std::minstd_rand random(blocks_per_read);
  double unused = 0;
  for (const Range huge : image.huge_pages.All()) {
    for (const Range part : held.Inside(huge)) {
      for (uint64_t at = part.start; at < part.end; at += step) {
        const uint64_t block =
            at + random() % blocks_per_read * HostWords::kBlockSize;
        if (block < part.end && IsAllZero(words, block))
          unused += static_cast<double>(step);
      }
    }
  }
  return unused;
}

}  // namespace heapsift::cli

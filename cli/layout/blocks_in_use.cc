#include "cli/layout/blocks_in_use.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "base/align.h"
#include "cli/model/capture.h"
#include "profiler/format/version1.h"

namespace heapsift::cli {
namespace {

// The room that an allocator gives a block. Size classes are approximate.
uint64_t Footprint(AllocatorKind allocator, uint64_t size) {
  const auto in_classes = [&](uint64_t per_doubling) -> uint64_t {
    if (size <= 8) return 8;
    return RoundUp(size,
                   std::max<uint64_t>(std::bit_floor(size) / per_doubling, 16));
  };
  switch (allocator) {
    case AllocatorKind::kGlibc:
    case AllocatorKind::kGlibcDebug:
      return std::max<uint64_t>(RoundUp(size + 8, kGlibcChunkHeader), 32);
    case AllocatorKind::kJemalloc:
    case AllocatorKind::kMimalloc:
      return in_classes(4);
    case AllocatorKind::kTcmalloc:
      return size > 256 << 10 ? RoundUp(size, 8 << 10) : in_classes(8);
    case AllocatorKind::kOther:
      break;
  }
  return size;
}

// Whether every block has had its chance to be sampled, and to be found.
bool SamplesAreFair(const LedgerHeader& header) {
  return header.settings.interval != 0 && header.settings.paused_nanos == 0 &&
         HasEveryAddress(header);
}

}  // namespace

bool HasEveryAddress(const LedgerHeader& header) {
  return header.missing_bytes == 0 && header.version != v1::kVersion;
}

void DivideAllocatorMemory(const Snapshot& snapshot, const RangeSet& held,
                           const HeapWalk& walk, const ResidentPages& pages,
                           Accounts& accounts) {
  double total = 0;
  for (const Range range : held.All()) total += pages.BytesIn(range);
  const LedgerHeader& header = snapshot.header;
  double in_use = 0;
  // No samples at all do not prove that nothing is in use.
  double variance = std::pow(static_cast<double>(header.settings.interval), 2);
  for (const Snapshot::Sample& sample : snapshot.samples) {
    const bool is_pymallocs =
        header.python() == PythonState::kHooked && sample.size <= 512;
    const Range block =
        Range::Of(sample.address,
                  is_pymallocs ? RoundUp(sample.size, 16)
                               : Footprint(header.host.allocator, sample.size));
    const double resident =
        pages.BytesIn(block.Within(held.Around(block.start)));
    in_use += BlocksOf(sample) * resident;
    variance += VarianceOf(sample, resident);
  }

  // The walk is exact, but for the chunks that only look as if in use.
  const double unwalked = std::max(total - walk.walked, 0.0);
  const double by_walk = walk.walked - walk.free;
  const double cached = by_walk - in_use;
  if (SamplesAreFair(header) && cached > 4 * std::sqrt(variance)) {
    accounts.in_fast_bins += cached;
  } else if (unwalked < 4 * std::sqrt(variance) && walk.walked > 0) {
    const double rest = std::clamp(-cached, 0.0, unwalked);
    in_use = by_walk + rest;
    variance = std::pow(std::max(rest, unwalked - rest) / 2, 2);
  } else if (!SamplesAreFair(header)) {
    // Nothing shows that the rest is free.
    const double most = total - walk.free;
    variance =
        std::pow((most - std::min(std::max(in_use, by_walk), most)) / 2, 2);
    in_use = most;
  }
  in_use = std::min(in_use, std::max(total - walk.free, 0.0));
  accounts.parts[kMallocInUse] += in_use;
  accounts.parts[kAllocatorFree] += total - in_use;
  accounts.in_use_variance += std::min(variance, total * total / 4);
  accounts.trimmable += std::min(walk.trimmable, total - in_use);
}

}  // namespace heapsift::cli

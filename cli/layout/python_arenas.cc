#include "cli/layout/python_arenas.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/align.h"
#include "cli/layout/slabs.h"
#include "runtimes/python/layout.h"

namespace heapsift::cli {
namespace {

// The words of a pool's header: how many of its blocks are in use, the first
// free one, its size class, and the offsets of the first block that it has not
// given out yet and of its last.
enum PoolWord : uint8_t {
  kCount = 0,
  kFirstFree = 1,
  kClass = 4,
  kOffsets = 5
};
constexpr uint64_t kPoolHeader = 48;

uint64_t BlockSizeIn(uint64_t class_word) {
  return ((class_word >> 32) + 1) * kPythonObjectAlignment;
}

uint64_t PoolSizeBy(uint64_t class_word, uint64_t offsets_word) {
  return (offsets_word >> 32) + BlockSizeIn(class_word);
}

bool StartsPool(HostWords& words, uint64_t pool, uint64_t pool_size) {
  return PoolSizeBy(words.At(pool + kClass * kPointerSize).value_or(0),
                    words.At(pool + kOffsets * kPointerSize).value_or(0)) ==
         pool_size;
}

class PythonPools final : public BlockFinder {
 public:
  explicit PythonPools(RangeSet arenas) : arenas_(std::move(arenas)) {}

  void Read(uint64_t address, std::span<const uint64_t> words,
            Blocks& /*blocks*/) override {
    constexpr uint64_t kStep = kPythonArenaShapes[0].pool_size;
    for (const Range part :
         arenas_.Inside(Range::Of(address, words.size_bytes()))) {
      for (uint64_t at = RoundUp(part.start, kStep); at < part.end; at += kStep)
        Consider(at, words.subspan((at - address) / kPointerSize));
    }
  }

  RangeSet Finish(const PointerMap& pointers, Blocks& blocks) override {
    std::vector<bool> is_free;
    for (const Pool& pool : pools_) {
      const Slab& slab = pool.slab;
      is_free.assign(slab.count(), false);
      uint64_t used = slab.count();
      for (uint64_t at = pool.first_free; slab.range.Holds(at) && used != 0;
           at = pointers.At(at), --used)
        is_free[(at - slab.range.start) / slab.block_size] = true;
      // Otherwise the list changed while it was read.
      const bool is_sound = used == pool.used;
      for (uint64_t i = 0; i < slab.count(); ++i) {
        if (!is_sound || !is_free[i]) blocks.Add(slab.Block(i));
      }
    }
    return arenas_;
  }

 private:
  struct Pool {
    Slab slab;  // As far as it has been given out.
    uint64_t used;
    uint64_t first_free;
  };

  void Consider(uint64_t start, std::span<const uint64_t> header) {
    const uint64_t size = PoolSizeBy(header[kClass], header[kOffsets]);
    const uint64_t block_size = BlockSizeIn(header[kClass]);
    const uint64_t fresh = header[kOffsets] & UINT32_MAX;
    const uint64_t used = header[kCount] & UINT32_MAX;
    if (std::ranges::count(kPythonArenaShapes, size,
                           &PythonArenaShape::pool_size) == 0 ||
        start % size != 0 || block_size > kLargestPythonObject || used == 0 ||
        fresh <= kPoolHeader || fresh > size ||
        (fresh - kPoolHeader) % block_size != 0)
      return;
    pools_.push_back({{{start + kPoolHeader, start + fresh}, block_size},
                      used,
                      header[kFirstFree]});
  }

  RangeSet arenas_;
  std::vector<Pool> pools_;
};

}  // namespace

std::unique_ptr<BlockFinder> PythonPoolFinder(RangeSet arenas) {
  return std::make_unique<PythonPools>(std::move(arenas));
}

RangeSet FindPythonPools(const ProcessImage& image, const LedgerHeader& header,
                         const RangeSet& unknown, HostWords& words) {
  RangeSet pools;
  if (!AreFramesRead(header.StateOf(kPythonId))) return pools;
  const bool has_large_pools =
      header.reports[kPythonId].version >= RuntimeVersion(3, 10);
  const uint64_t size = kPythonArenaShapes[has_large_pools ? 1 : 0].pool_size;
  for (const PageRun& run : image.runs) {
    for (const Range part : unknown.Inside(run.range)) {
      for (uint64_t at = RoundUp(part.start, size); at < part.end; at += size) {
        if (StartsPool(words, at, size)) pools.Add(Range::Of(at, size));
      }
    }
  }
  return pools;
}

RangeSet FindPythonArenas(const Snapshot& snapshot, const RangeSet& held,
                          HostWords& words) {
  RangeSet arenas;
  if (!AreFramesRead(snapshot.header.StateOf(kPythonId))) return arenas;
  std::vector<uint64_t> from_malloc;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    if (sample.size > kLargestPythonObject)
      from_malloc.push_back(sample.address);
  }
  std::ranges::sort(from_malloc);
  const auto minor =
      static_cast<uint8_t>(snapshot.header.reports[kPythonId].version >> 16);
  for (const Snapshot::Region& region : snapshot.regions) {
    const auto* shape = std::ranges::find(kPythonArenaShapes, region.size,
                                          &PythonArenaShape::size);
    if (!IsSizeOfPythonArena(region.size, minor)) continue;
    const Range range = Range::Of(region.address, region.size);
    const auto block = std::ranges::lower_bound(from_malloc, range.start);
    if (block != from_malloc.end() && range.Holds(*block)) continue;
    if (words.permitted() &&
        !StartsPool(words, RoundUp(range.start, shape->pool_size),
                    shape->pool_size))
      continue;
    for (const Range part : held.Inside(range)) arenas.Add(part);
  }
  return arenas;
}

}  // namespace heapsift::cli

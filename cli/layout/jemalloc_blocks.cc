// jemalloc 5 has a record for each extent, which is a slab or one large block.
// Records are aligned to 64 bytes, and start with these words:
//
//   0      Packed: whether it is a slab, its state, its size class, and how
//          many of its blocks are free.
//   1      Its address. That of a large block has a random offset.
//   2      Its size, above twelve bits of a serial number.
//   8..15  A bit for each block of a slab, which is set if that is free.
//
// A block in a thread's cache seems to be in use.

#include <array>
#include <bit>
#include <cstdlib>
#include <deque>
#include <utility>

#include "cli/layout/block_finders.h"
#include "cli/layout/slabs.h"

namespace heapsift::cli {
namespace {

struct JemallocLayout {
  int state_shift;
  int class_shift;
  uint64_t quantum;  // Redis builds its own copy with 8.
};

// From 5.3 on, and before.
constexpr auto kJemallocLayouts = std::to_array<JemallocLayout>(
    {{17, 20, 16}, {17, 20, 8}, {16, 18, 16}, {16, 18, 8}});

// Sizes rise by the quantum, and then in four steps to each doubling. 0 past
// the address space.
uint64_t JemallocClassSize(uint64_t size_class, uint64_t quantum) {
  if (quantum == 16 && size_class-- == 0) return 8;
  if (size_class < 4) return (size_class + 1) * quantum;
  const uint64_t doublings = size_class / 4 - 1;
  return doublings > 40 ? 0 : (quantum << doublings) * (5 + size_class % 4);
}

class JemallocBlocks final : public BlockFinder {
 public:
  JemallocBlocks(RangeSet anonymous, std::vector<Range> samples)
      : anonymous_(std::move(anonymous)), samples_(std::move(samples)) {}

  void Read(uint64_t address, std::span<const uint64_t> words,
            Blocks& /*blocks*/) override {
    // A record may straddle two reads.
    if (address == read_end_) {
      std::ranges::copy(words.first(kStride), straddler_.begin() + kStride);
      Consider(straddler_);
    }
    for (size_t i = 0; i + kRecordWords <= words.size(); i += kStride)
      Consider(words.subspan(i).first<kRecordWords>());
    std::ranges::copy(words.last(kStride), straddler_.begin());
    read_end_ = address + words.size_bytes();
  }

  RangeSet Finish(const PointerMap& /*pointers*/, Blocks& blocks) override {
    RangeSet covered;
    for (const Slab& slab : KeepBestReading(readings_, samples_)) {
      covered.Add({slab.range.start & -kExtentPage, slab.range.end});
      const Bitmap& free = bitmaps_[slab.record];
      for (uint64_t i = 0; i < slab.count(); ++i) {
        if ((free[i / 64] >> i % 64 & 1) == 0) blocks.Add(slab.Block(i));
      }
    }
    return covered;
  }

  // One block has a stack of free blocks for each size class, and remembers
  // those that it has given out. A row of records points to the stacks.
  BlockId FindThreadCache(const PointerMap& pointers, const Blocks& blocks,
                          Range range, WordReader /*word_at*/) const override {
    constexpr uint64_t kBinSize = 24;
    constexpr int kFewestBins = 30;
    BlockId cache = kNoBlock;
    pointers.ForEachIn(range, [&](uint64_t address, uint64_t first) {
      const BlockId block = cache == kNoBlock ? blocks.Find(first) : kNoBlock;
      int bins = 1;
      for (uint64_t last = first; block != kNoBlock && bins < kFewestBins;
           ++bins) {
        const uint64_t next = pointers.At(address + bins * kBinSize);
        if (next < last || !blocks[block].Holds(next)) break;
        last = next;
      }
      if (bins == kFewestBins) cache = block;
    });
    return cache;
  }

 private:
  static constexpr size_t kRecordWords = 16;
  static constexpr size_t kStride = 8;
  static constexpr uint64_t kExtentPage = 4096;
  using Record = std::span<const uint64_t, kRecordWords>;
  using Bitmap = std::array<uint64_t, 8>;

  void Consider(Record record) {
    constexpr int kPackedBits = 46;
    const uint64_t size = record[2] & -kExtentPage;
    if (record[0] >> kPackedBits != 0 || record[0] == 0 || size == 0 ||
        (record[1] | size) > kAddressMask || record[1] % 64 != 0)
      return;
    const Range extent = Range::Of(record[1] & -kExtentPage, size);
    bool is_kept = false;
    for (size_t i = 0; i < kJemallocLayouts.size(); ++i) {
      const uint64_t block_size =
          BlockSizeBy(kJemallocLayouts[i], record, extent);
      if (block_size == 0 || anonymous_.Around(extent.start).end < extent.end)
        continue;
      if (!std::exchange(is_kept, true)) {
        bitmaps_.emplace_back();
        if (IsSlab(record))
          std::ranges::copy(record.last<8>(), bitmaps_.back().begin());
      }
      readings_[i].push_back(
          {{record[1], extent.end}, block_size, bitmaps_.size() - 1});
    }
  }

  static bool IsSlab(Record record) { return (record[0] >> 12 & 1) != 0; }

  // 0 unless it is the record of an extent in use.
  static uint64_t BlockSizeBy(const JemallocLayout& layout, Record record,
                              Range extent) {
    const uint64_t state_mask =
        (uint64_t{1} << layout.class_shift) - (1 << layout.state_shift);
    const uint64_t size = JemallocClassSize(
        record[0] >> layout.class_shift & 0xff, layout.quantum);
    if ((record[0] & state_mask) != 0 || size == 0) return 0;
    if (!IsSlab(record)) {
      const bool fits =
          size >= 4 * kExtentPage &&
          (extent.size() == size || extent.size() == size + kExtentPage);
      return fits ? extent.end - record[1] : 0;
    }
    const uint64_t count = extent.size() / size;
    if (record[1] != extent.start || extent.size() % size != 0 ||
        count > 64 * Bitmap().size())
      return 0;
    int64_t free = 0;
    for (uint64_t i = 0; i < count; i += 64) {
      free += std::popcount(record[8 + i / 64]
                            << (count - i < 64 ? 64 - (count - i) : 0));
    }
    // The two are not written at once.
    const auto stated =
        static_cast<int64_t>(record[0] >> (layout.class_shift + 8) & 0x3ff);
    return std::cmp_less_equal(stated, count) && std::abs(free - stated) <= 1
               ? size
               : 0;
  }

  RangeSet anonymous_;
  std::vector<Range> samples_;
  std::array<std::vector<Slab>, kJemallocLayouts.size()> readings_;
  std::deque<Bitmap> bitmaps_;
  std::array<uint64_t, kRecordWords> straddler_ = {};
  uint64_t read_end_ = 0;
};

}  // namespace

std::unique_ptr<BlockFinder> JemallocFinder(RangeSet anonymous,
                                            std::vector<Range> samples) {
  return std::make_unique<JemallocBlocks>(std::move(anonymous),
                                          std::move(samples));
}

}  // namespace heapsift::cli

// gperftools' tcmalloc has a record for each span, which is a slab or one large
// block. Its words are:
//
//   0, 1  The number of its first page, and how many it has.
//   2, 3  Links to other records.
//   4     The first of its free blocks, each of which links to the next.
//   5     Packed: how many blocks it has given out, its size class, and whether
//         it is in use.
//
// The sizes of the classes differ between versions, and are read from the
// table in the library's static data.
//
// A thread's cache has a row of four words for each class: the first free
// block, how many there are, and in the last word the class's size. A list that
// has its stated length was read at one moment, and its blocks are left out.

#include <array>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cli/layout/block_finders.h"
#include "cli/layout/slabs.h"

namespace heapsift::cli {
namespace {

// By --with-tcmalloc-pagesize.
constexpr auto kTcmallocPageShifts = std::to_array<int>({13, 15, 16});

// The longest run of 32-bit numbers that rises from 0 to 256 KiB.
std::vector<uint32_t> FindClassSizes(std::span<const uint64_t> statics) {
  constexpr uint32_t kLargestClass = 256 << 10;
  std::vector<uint32_t> best;
  std::vector<uint32_t> run;
  for (const uint64_t word : statics) {
    for (const uint32_t size : {word & UINT32_MAX, word >> 32}) {
      if (run.empty() || size <= run.back() || size % 8 != 0) run.clear();
      if (!run.empty() || size == 0) run.push_back(size);
      if (size == kLargestClass && run.size() > best.size()) best = run;
    }
  }
  return best;
}

class TcmallocBlocks final : public BlockFinder {
 public:
  TcmallocBlocks(RangeSet anonymous, std::vector<Range> samples,
                 std::span<const uint64_t> statics)
      : anonymous_(std::move(anonymous)),
        samples_(std::move(samples)),
        class_sizes_(FindClassSizes(statics)),
        list_heads_(statics.begin(), statics.end()) {
    std::erase(list_heads_, 0);
  }

  void Read(uint64_t address, std::span<const uint64_t> words,
            Blocks& /*blocks*/) override {
    // A record may straddle two reads.
    constexpr size_t kCarried = kRecordWords - 1;
    if (address == read_end_) {
      std::ranges::copy(words.first(kCarried), seam_.begin() + kCarried);
      Search(seam_);
    }
    Search(words);
    if (class_sizes_.size() > 2) SearchForCaches(words);
    std::ranges::copy(words.last(kCarried), seam_.begin());
    read_end_ = address + words.size_bytes();
  }

  RangeSet Finish(const PointerMap& pointers, Blocks& blocks) override {
    const std::vector<Slab> slabs = KeepBestReading(readings_, samples_);
    absl::flat_hash_set<uint64_t> cached;
    for (const FreeList& list : cached_lists_) {
      const std::vector<uint64_t> free = BlocksOn(list, slabs, pointers);
      cached.insert(free.begin(), free.end());
    }
    std::vector<bool> is_free;
    for (const Slab& slab : slabs) {
      covered_.Add(slab.range);
      is_free.assign(slab.count(), false);
      const SpanList& own = span_lists_[slab.record];
      for (const uint64_t block :
           BlocksOn({own.head, slab.count() - own.given_out, slab.block_size},
                    slabs, pointers)) {
        if (slab.range.Holds(block))
          is_free[(block - slab.range.start) / slab.block_size] = true;
      }
      for (uint64_t i = 0; i < slab.count(); ++i) {
        if (!is_free[i] && !cached.contains(slab.Block(i).start))
          blocks.Add(slab.Block(i));
      }
    }
    return covered_;
  }

  // The other lists also start in the allocator's own records. They were not
  // read at one moment, so they may lead into blocks in use.
  void MarkFree(const PointerMap& pointers, const Blocks& blocks,
                std::vector<bool>& looks_free) const override {
    const auto mark_list = [&](uint64_t head) {
      uint64_t size = 0;
      for (uint64_t at = head; at != 0; at = pointers.At(at)) {
        const BlockId id = blocks.Find(at);
        if (id == kNoBlock || looks_free[id] || blocks[id].start != at ||
            (size != 0 && blocks[id].size() != size))
          return;
        size = blocks[id].size();
        looks_free[id] = true;
      }
    };
    for (const uint64_t head : list_heads_) mark_list(head);
    // Its records lie in the same pieces of memory as its spans.
    for (const Range area : anonymous_.All()) {
      if (covered_.Inside(area).empty()) continue;
      for (const Range rest : covered_.Outside(area))
        pointers.ForEachIn(rest,
                           [&](uint64_t, uint64_t head) { mark_list(head); });
    }
  }

 private:
  static constexpr size_t kRecordWords = 6;

  struct FreeList {
    uint64_t head;
    uint64_t length;
    uint64_t block_size;
  };
  struct SpanList {
    uint64_t head;
    uint64_t given_out;
  };

  // Empty unless the list is as its record says.
  static std::vector<uint64_t> BlocksOn(const FreeList& list,
                                        const std::vector<Slab>& slabs,
                                        const PointerMap& pointers) {
    std::vector<uint64_t> free;
    for (uint64_t at = list.head; at != 0; at = pointers.At(at)) {
      const Slab* slab = SlabAt(slabs, at);
      if (free.size() == list.length || slab == nullptr ||
          slab->block_size != list.block_size ||
          (at - slab->range.start) % slab->block_size != 0 ||
          at + slab->block_size > slab->range.end)
        return {};
      free.push_back(at);
    }
    return free.size() == list.length ? free : std::vector<uint64_t>();
  }

  // `words` start at the row of the smallest class.
  void ConsiderCache(std::span<const uint64_t> words) {
    constexpr size_t kRowWords = 4;
    constexpr uint64_t kLongestList = 1 << 14;
    std::vector<FreeList> lists;
    for (size_t size_class = 1;
         size_class < class_sizes_.size() && words.size() >= kRowWords;
         ++size_class, words = words.subspan(kRowWords)) {
      const uint64_t length = words[1] & UINT32_MAX;
      if ((words[3] & UINT32_MAX) != class_sizes_[size_class] ||
          length > kLongestList)
        return;
      if (length != 0)
        lists.push_back({words[0], length, class_sizes_[size_class]});
    }
    cached_lists_.insert(cached_lists_.end(), lists.begin(), lists.end());
  }

  void SearchForCaches(std::span<const uint64_t> words) {
    const uint32_t first = class_sizes_[1];
    const uint32_t second = class_sizes_[2];
    for (size_t i = 0; i + 8 <= words.size(); ++i) {
      if (static_cast<uint32_t>(words[i + 3]) == first &&
          static_cast<uint32_t>(words[i + 7]) == second) [[unlikely]]
        ConsiderCache(words.subspan(i));
    }
  }

  void Search(std::span<const uint64_t> words) {
    constexpr uint64_t kMostPages = kAddressMask >> kTcmallocPageShifts[0];
    for (size_t i = 0; i + kRecordWords <= words.size(); ++i) {
      // Then no record starts at either word.
      if (words[i + 1] - 1 >= kMostPages) {
        ++i;
      } else if (words[i] - 1 < kMostPages) {
        Consider(words.subspan(i).first<kRecordWords>());
      }
    }
  }

  void Consider(std::span<const uint64_t, kRecordWords> record) {
    const uint64_t given_out = record[5] & 0xffff;
    const uint64_t size_class = record[5] >> 16 & 0xff;
    const bool is_in_use = (record[5] >> 24 & 3) == 0;
    const auto is_link = [](uint64_t word) {
      return word % kPointerSize == 0 && word <= kAddressMask;
    };
    // The links of a large block's span are null.
    if (!is_in_use || size_class >= class_sizes_.size() ||
        !is_link(record[2]) || !is_link(record[3]) ||
        (size_class == 0 && (record[2] | record[3]) != 0))
      return;
    for (size_t i = 0; i < kTcmallocPageShifts.size(); ++i) {
      const Range range = Range::Of(record[0] << kTcmallocPageShifts[i],
                                    record[1] << kTcmallocPageShifts[i]);
      const Slab slab = {
          range, size_class != 0 ? class_sizes_[size_class] : range.size(),
          span_lists_.size()};
      // A span of small blocks is a few pages long.
      constexpr uint64_t kLongestSlab = 2 << 20;
      if (size_class != 0 &&
          (range.size() > kLongestSlab || given_out > slab.count() ||
           slab.count() == 0 || (record[4] != 0 && !range.Holds(record[4]))))
        continue;
      if (anonymous_.Around(range.start).end < range.end) continue;
      readings_[i].push_back(slab);
      span_lists_.push_back({size_class != 0 ? record[4] : 0, given_out});
    }
  }

  RangeSet anonymous_;
  std::vector<Range> samples_;
  std::vector<uint32_t> class_sizes_;
  std::vector<uint64_t> list_heads_;  // Among other words.
  std::array<std::vector<Slab>, kTcmallocPageShifts.size()> readings_;
  std::vector<SpanList> span_lists_;
  std::vector<FreeList> cached_lists_;
  RangeSet covered_;
  std::array<uint64_t, 2 * (kRecordWords - 1)> seam_ = {};
  uint64_t read_end_ = 0;
};

}  // namespace

std::unique_ptr<BlockFinder> TcmallocFinder(RangeSet anonymous,
                                            std::vector<Range> samples,
                                            std::span<const uint64_t> statics) {
  return std::make_unique<TcmallocBlocks>(std::move(anonymous),
                                          std::move(samples), statics);
}

}  // namespace heapsift::cli

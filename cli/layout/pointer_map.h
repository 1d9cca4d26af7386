// The pointers in a process's memory, by their addresses. It keeps a bit for
// each word of a page that has any, and six bytes for each pointer.

#ifndef HEAPSIFT_CLI_LAYOUT_POINTER_MAP_H_
#define HEAPSIFT_CLI_LAYOUT_POINTER_MAP_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "cli/layout/large_array.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

inline constexpr uint64_t kPointerSize = 8;
// The rest of a pointer may be a tag.
inline constexpr uint64_t kAddressMask = (uint64_t{1} << 48) - 1;

// A number for each 4 KiB of a sparse address space; 0 until it is set.
class PageNumbers {
 public:
  static constexpr uint64_t kPage = 4096;
  static constexpr uint64_t kRegion = 512 * kPage;
  using Region = std::array<uint32_t, kRegion / kPage>;

  // Null if no page near `address` has been set.
  const Region* RegionOf(uint64_t address) const {
    const uint64_t key = address / kRegion;
    const Recent& recent = recent_[key & (recent_.size() - 1)];
    return recent.key == key ? recent.region : LookUp(key);
  }
  // The start of the next region that has been made, or else past all
  // addresses.
  uint64_t RegionAfter(uint64_t address) const {
    const auto next = regions_.upper_bound(address / kRegion);
    return next != regions_.end() ? next->first * kRegion : UINT64_MAX;
  }
  static size_t IndexOf(uint64_t address) { return address % kRegion / kPage; }

  Region& MakeRegion(uint64_t address) {
    const uint64_t key = address / kRegion;
    if (2 * regions_.size() >= recent_.size())
      recent_.assign(2 * recent_.size(), {});
    Recent& recent = recent_[key & (recent_.size() - 1)];
    if (recent.key != key || recent.region == nullptr)
      recent = {key, &regions_[key]};
    return *recent.region;
  }

  size_t bytes() const { return regions_.size() * sizeof(Region); }

 private:
  struct Recent {
    uint64_t key = UINT64_MAX;
    Region* region = nullptr;
  };

  [[gnu::noinline]] const Region* LookUp(uint64_t key) const {
    const auto found = regions_.find(key);
    Region* region = found != regions_.end() ? &found->second : nullptr;
    recent_[key & (recent_.size() - 1)] = {key, region};
    return region;
  }

  mutable std::map<uint64_t, Region> regions_;
  // By the low bits of the key, which differ between the regions of one heap.
  mutable std::vector<Recent> recent_ = std::vector<Recent>(256);
};

class PointerMap {
 public:
  // The pointers of one page must be added together, and in order.
  void Add(uint64_t address, uint64_t target) {
    if (address / kPage != open_page_) {
      open_page_ = address / kPage;
      pages_.push_back({.address = address & -kPage, .first = targets_.size()});
      numbers_.MakeRegion(address)[PageNumbers::IndexOf(address)] =
          pages_.size();
    }
    const uint64_t word = address % kPage / kPointerSize;
    Page& page = pages_.back();
    if (page.bits[word / 64] == 0)
      page.before[word / 64] = targets_.size() - page.first;
    page.bits[word / 64] |= uint64_t{1} << word % 64;
    targets_.push_back(Packed(target));
  }
  // For a word that has a pointer already.
  void Redirect(uint64_t address, uint64_t target) {
    if (const uint64_t position = PositionAt(address); position != kNowhere)
      targets_[position] = Packed(target);
  }

  // 0 if there is none.
  uint64_t At(uint64_t address) const {
    const uint64_t position = PositionAt(address);
    return position != kNowhere ? TargetAt(position) : 0;
  }

  // Calls visit(address, target) for those that lie wholly in `range`, in
  // order.
  template <typename Visit>
  void ForEachIn(Range range, Visit visit) const {
    range.end = std::min(range.end, kAddressMask + 1);
    uint64_t at = (range.start + kPointerSize - 1) & -kPointerSize;
    while (at >= range.start && at < range.end) {
      const PageNumbers::Region* region = numbers_.RegionOf(at);
      if (region == nullptr) {
        at = numbers_.RegionAfter(at);
        continue;
      }
      const uint64_t next = (at | (kPage - 1)) + 1;
      if (const uint32_t number = (*region)[PageNumbers::IndexOf(at)])
        VisitPage(pages_[number - 1], {at, std::min(next, range.end)}, visit);
      at = next;
    }
  }

  // The same for all of them, page by page in the order in which they were
  // added.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t i = 0; i < pages_.size(); ++i)
      VisitPage(pages_[i], Range::Of(pages_[i].address, kPage), visit);
  }

  size_t bytes() const {
    return numbers_.bytes() + pages_.bytes() + targets_.bytes();
  }

 private:
  static constexpr uint64_t kPage = PageNumbers::kPage;
  static constexpr uint64_t kNowhere = UINT64_MAX;
  static constexpr size_t kGroups = kPage / kPointerSize / 64;
  using Target = std::array<uint16_t, 3>;

  // For plain x86-64, std::popcount is a call into libgcc.
  static uint64_t CountOnes(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >>
           56;
  }

  struct Page {
    // Among the targets, of the pointer in `word`.
    uint64_t PositionOf(uint64_t word) const {
      return first + before[word / 64] +
             CountOnes(bits[word / 64] & ((uint64_t{1} << word % 64) - 1));
    }

    std::array<uint64_t, kGroups> bits = {};
    std::array<uint16_t, kGroups> before = {};  // Pointers in earlier groups.
    uint64_t address = 0;
    uint64_t first = 0;
  };

  static Target Packed(uint64_t target) {
    return {static_cast<uint16_t>(target), static_cast<uint16_t>(target >> 16),
            static_cast<uint16_t>(target >> 32)};
  }

  uint64_t PositionAt(uint64_t address) const {
    const PageNumbers::Region* region = numbers_.RegionOf(address);
    const uint32_t number =
        region != nullptr ? (*region)[PageNumbers::IndexOf(address)] : 0;
    if (number == 0 || address % kPointerSize != 0) return kNowhere;
    const Page& page = pages_[number - 1];
    const uint64_t word = address % kPage / kPointerSize;
    return (page.bits[word / 64] >> word % 64 & 1) != 0 ? page.PositionOf(word)
                                                        : kNowhere;
  }

  uint64_t TargetAt(uint64_t position) const {
    const Target& target = targets_[position];
    return target[0] | uint64_t{target[1]} << 16 | uint64_t{target[2]} << 32;
  }

  template <typename Visit>
  void VisitPage(const Page& page, Range part, Visit& visit) const {
    const uint64_t base = part.start & -kPage;
    const uint64_t first = (part.start - base) / kPointerSize;
    const uint64_t end = (part.end - base) / kPointerSize;
    uint64_t position = kNowhere;
    for (uint64_t group = first / 64; group * 64 < end; ++group) {
      uint64_t bits = page.bits[group];
      if (group == first / 64) bits &= UINT64_MAX << first % 64;
      for (; bits != 0; bits &= bits - 1) {
        const uint64_t word = group * 64 + std::countr_zero(bits);
        if (word >= end) return;
        if (position == kNowhere) position = page.PositionOf(word);
        visit(base + word * kPointerSize, TargetAt(position++));
      }
    }
  }

  PageNumbers numbers_;  // Positions in `pages_`, from 1.
  LargeArray<Page> pages_;
  LargeArray<Target> targets_;
  uint64_t open_page_ = UINT64_MAX;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_POINTER_MAP_H_

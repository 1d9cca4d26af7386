#include "cli/layout/catch_up.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/align.h"
#include "cli/layout/glibc_chunk.h"
#include "cli/layout/mapped_addresses.h"

namespace heapsift::cli {
namespace {

// Each costs a read, of about 2 µs.
constexpr size_t kMostOwners = 1 << 14;
constexpr size_t kMostReads = 1 << 17;
// For one word.
constexpr size_t kMostNewBlocks = 1 << 12;
constexpr size_t kMostLateTargets = 1 << 22;
// Of tables whose owners seem the same. Many words may lead to one.
constexpr uint64_t kMostRecheckedBytes = kMostReads / 4 * PageNumbers::kPage;

constexpr size_t kBetweenReports = 1 << 14;

constexpr uint64_t kFirstRead = 128;
// A table has a pointer in so many bytes. The second is for memory that is in
// no known block, which may have an allocator's records of all blocks.
constexpr uint64_t kWidestEntry = 4 << 10;
constexpr uint64_t kWidestGuessedEntry = 64;

constexpr int kDeepestOwner = 6;
constexpr uint64_t kLargestOwner = 4 << 10;
// A node's links are among its first words.
constexpr uint64_t kFarthestLink = 56;
// So many blocks of one size, linked at one offset, are no coincidence.
constexpr int kShortestList = 8;

class Mender {
 public:
  Mender(const ProcessImage& image, HeapGraph& graph, GraphProgress progress)
      : image_(image), graph_(graph), progress_(progress), mapped_(image) {}

  absl::Status Run() {
    for (const Root& root : graph_.roots) roots_.Add(root.range);
    for (const Root& root : graph_.roots) {
      if (root.kind == Root::kStatics || root.kind == Root::kStack)
        Check(root.range, graph_.later, root.kind == Root::kStack);
    }
    for (int depth = 0; depth < kDeepestOwner; ++depth) {
      for (const Owner& owner : std::exchange(waiting_, {})) {
        // Two owners may take turns, behind a word that seemed the same. So
        // that is read again, just before what it leads to.
        const bool has_moved = owner.seemed_same && HasMoved(owner);
        if (Check(graph_.blocks[owner.block], graph_.pointers) || has_moved)
          AddLateTargets(owner.source);
      }
    }
    graph_.is_outrun =
        graph_.has_changed &&
        (reads_of_tables_ > kMostReads || late_targets_ >= kMostLateTargets);
    return status_;
  }

 private:
  struct Owner {
    uint64_t source;  // The address of the word that has led to it.
    BlockId block;
    bool seemed_same;
  };

  bool IsInFile(uint64_t address) const {
    const Area* area = AreaAt(image_, address);
    return area != nullptr && area->kind >= Area::kFile;
  }

  bool MayBeInHeap(uint64_t address) const {
    return address >= PageNumbers::kPage && address <= kAddressMask &&
           !IsInFile(address) && roots_.Around(address).empty() &&
           graph_.profilers_memory.Around(address).empty();
  }

  uint64_t WithoutTag(uint64_t word) const {
    const uint64_t target = mapped_.TargetOf(word);
    return target != 0 ? target : word;
  }

  // Up to the end of the page, which may be newer than the image. Of a file's
  // pages, which may be a device's, it reads only those of globals.
  std::span<const uint64_t> ReadNow(uint64_t address, uint64_t size,
                                    bool may_be_global = false) {
    size = std::min(size, PageNumbers::kPage - address % PageNumbers::kPage);
    const bool is_read = ++*reads_ <= kMostReads &&
                         address % kPointerSize == 0 &&
                         (may_be_global || !IsInFile(address)) &&
                         (!RunsIn(image_, Range::Of(address, 1)).empty() ||
                          image_.is_present_now(address)) &&
                         image_.memory->Read(address, buffer_.data(), size);
    const auto words =
        std::span(buffer_).first(is_read ? size / kPointerSize : 0);
    for (uint64_t& word : words) word = WithoutTag(word);
    return words;
  }

  uint64_t ReadLink(uint64_t address) {
    const std::span<const uint64_t> word = ReadNow(address, kPointerSize);
    return word.empty() ? 0 : word.front();
  }

  bool StartsList(uint64_t node, uint64_t offset) const {
    uint64_t size = 0;
    BlockId last = kNoBlock;
    for (int count = 0; count < kShortestList; ++count) {
      const BlockId block = graph_.blocks.Find(node);
      if (block == kNoBlock || std::exchange(last, block) == block)
        return false;
      // glibc may round a block up by one step.
      constexpr uint64_t kStep = 16;
      const uint64_t own = graph_.blocks[block].size();
      if (count != 0 && std::max(own, size) - std::min(own, size) > kStep)
        return false;
      size = own;
      node = graph_.pointers.At(node + offset);
    }
    return true;
  }

  // Whether the graph has a link to `node` beside the link at `next_link`.
  bool LinksBack(uint64_t next_link, uint64_t node) const {
    return graph_.pointers.At(next_link + kPointerSize) == node ||
           graph_.pointers.At(next_link - kPointerSize) == node;
  }

  // What one list may take beyond its need, so that others get their turn.
  size_t SpareReads() const {
    return (kMostReads - std::min(*reads_, kMostReads)) / 4;
  }

  // The node after the last link that has changed, or 0. That may be a link
  // back, of a node that was the first when it was read.
  //
  // A list was read over some time, so the nodes that came meanwhile may have
  // long runs of right links between the torn ones. Those before the first such
  // run show how fast nodes come, and so how far to look for another tear.
  uint64_t FirstSettledNode(uint64_t node, uint64_t offset) {
    constexpr size_t kLongRun = 256;
    constexpr size_t kNodesPerNewNode = 6;
    absl::flat_hash_set<uint64_t> seen;
    uint64_t run = 0;
    uint64_t long_run = 0;
    size_t far_enough = 0;
    bool links_back = false;
    for (size_t same = 0; node >= PageNumbers::kPage && node <= kAddressMask &&
                          seen.insert(node).second;) {
      const uint64_t next = ReadLink(node + offset);
      const bool linked_back =
          std::exchange(links_back, LinksBack(next + offset, node));
      if (links_back != linked_back) same = 0;
      same = next == graph_.pointers.At(node + offset) ? same + 1 : 0;
      // A run that began earlier goes on: the word may trail another.
      if (same == 1 && settled_links_.contains(node + offset)) return node;
      if (same == 1 && StartsList(node, offset)) run = node;
      if (same == kShortestList && run == 0) break;
      if (same == kLongRun) long_runs_.push_back(run);
      if (same >= kLongRun) {
        if (std::exchange(long_run, run) == 0)
          far_enough = std::min(kNodesPerNewNode * (seen.size() - same),
                                seen.size() + SpareReads());
        if (seen.size() >= far_enough) break;
      }
      node = next;
    }
    if (long_run == 0) return run;
    settled_links_.insert(long_run + offset);
    return long_run;
  }

  // 0 if `first` leads to no list that the graph has.
  uint64_t FirstKnownNode(uint64_t first) {
    reads_ = &reads_of_lists_;
    long_runs_.clear();
    for (uint64_t offset = 0; offset <= kFarthestLink && *reads_ < kMostReads;
         offset += kPointerSize) {
      if (const uint64_t node = FirstSettledNode(first, offset)) return node;
    }
    return 0;
  }

  // In a list without links back, nothing else leads to the runs before `node`.
  void KeepRunsBefore(uint64_t node, uint64_t address) {
    HeapGraph::LateTargets late = {address, {}};
    for (const uint64_t run : long_runs_) {
      if (run != node) late.blocks.push_back(graph_.blocks.Find(run));
    }
    if (!late.blocks.empty()) graph_.late_targets.push_back(std::move(late));
  }

  // Whether the graph has a block there, with the pointers that `range` starts
  // with now.
  bool IsAsRead(Range range) {
    const BlockId block = graph_.blocks.Find(range.start);
    if (block == kNoBlock) return false;
    uint64_t at = range.start;
    for (const uint64_t word : ReadNow(
             at,
             std::min(graph_.blocks[block].Within(range).size(), kFirstRead))) {
      if (word != graph_.pointers.At(at) && mapped_.TargetOf(word) != 0) {
        graph_.has_changed = true;
        return false;
      }
      at += kPointerSize;
    }
    return true;
  }

  // Of the block at `start`, as far as that can be told now. Empty if it is
  // free.
  Range BoundsOf(uint64_t start) {
    if (graph_.has_chunk_headers) {
      const uint64_t header = ReadLink(start - kPointerSize);
      const uint64_t size = header & ~GlibcChunk::kFlags;
      const bool is_chunk = start % kGlibcChunkHeader == 0 &&
                            size >= 2 * kGlibcChunkHeader &&
                            size % kGlibcChunkHeader == 0 && size <= UINT32_MAX;
      const bool is_mapped = (header & GlibcChunk::kMapped) != 0;
      if (is_chunk && !is_mapped &&
          (ReadLink(start + size - kPointerSize) &
           GlibcChunk::kPreviousInUse) == 0)
        return {};
      if (is_chunk)
        return Range::Of(
            start, size - 2 * kPointerSize + (is_mapped ? 0 : kPointerSize));
    }
    const BlockId block = graph_.blocks.Find(start);
    if (block != kNoBlock) return {start, graph_.blocks[block].end};
    if (graph_.has_chunk_headers) return Range::Of(start, kFarthestLink);
    return {start, graph_.blocks.NextStart(start)};
  }

  // A vector says itself how long its table is.
  static Range TargetOf(std::span<const uint64_t> words) {
    const bool is_vector = words.size() >= 3 && words[0] < words[1] &&
                           words[1] <= words[2] &&
                           words[2] - words[0] <= 4 * (words[1] - words[0]) &&
                           (words[1] - words[0]) % kPointerSize == 0;
    return {words[0], is_vector ? words[1] : 0};
  }

  // Three pointers to small blocks can look like a vector too.
  bool MayBeLargeTable(Range range) const {
    const Blocks& blocks = graph_.blocks;
    const BlockId next = blocks.Find(blocks.NextStart(range.start));
    return range.size() > kLargestOwner &&
           (next == kNoBlock || blocks[next].start >= range.end ||
            blocks[next].size() > kLargestOwner);
  }

  // A vector's end of use lies in its table, unless that is full.
  bool IsRowOfBlocks(std::span<const uint64_t, 3> words) const {
    const BlockId second = graph_.blocks.Find(words[1]);
    return words[1] < words[2] && second != kNoBlock &&
           second != graph_.blocks.Find(words[0]);
  }

  // Empty if the words at `address` are no vector's, or its table is small.
  Range LargeTableAt(uint64_t address, const PointerMap& pointers) const {
    const std::array<uint64_t, 3> words = {
        pointers.At(address), pointers.At(address + kPointerSize),
        pointers.At(address + 2 * kPointerSize)};
    const Range table = TargetOf(words);
    return table.size() > kLargestOwner && !IsRowOfBlocks(words) ? table
                                                                 : Range{};
  }

  // Whether a word that has not changed may lead to a copy that the graph
  // lacks. Tables and their owners take turns at their addresses, which are
  // free in between. A block that stays free has only a new link.
  bool MayLeadToCopy(uint64_t address, const PointerMap& pointers) {
    if (!LargeTableAt(address, pointers).empty()) return true;
    const uint64_t owner = pointers.At(address);
    if (graph_.blocks.Find(owner) != kNoBlock) return false;
    const std::span<const uint64_t> words = ReadNow(owner, kFarthestLink);
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i] != graph_.pointers.At(owner + i * kPointerSize) &&
          MayBeLargeTable(TargetOf(words.subspan(i))))
        return true;
    }
    return false;
  }

  // Reads only for as long as pointers keep coming, and says whether that was
  // to the end. Those that may lead to more that is new go to `next`.
  bool ReadTable(Range table, uint64_t widest_entry,
                 std::vector<BlockId>& targets, std::vector<Range>& next) {
    uint64_t last_known = table.start;
    for (uint64_t at = table.start; at < table.end;) {
      const std::span<const uint64_t> words = ReadNow(
          at, std::min(std::max(at - table.start, kFirstRead), table.end - at));
      for (size_t i = 0; i < words.size(); ++i) {
        const BlockId known = graph_.blocks.Find(words[i]);
        if (known != kNoBlock) {
          targets.push_back(known);
          last_known = at + i * kPointerSize;
        }
        if ((known == kNoBlock || at == table.start) &&
            mapped_.TargetOf(words[i]) != 0)
          next.push_back(TargetOf(words.subspan(i)));
      }
      at += words.size_bytes();
      if (words.empty() || at - last_known > widest_entry) return false;
    }
    return true;
  }

  // An owner may be as the graph has it, though its table was free or half
  // filled when that was read.
  void AddLargeTables(Range owner, std::vector<Range>& next) {
    const auto add = [&](uint64_t address, uint64_t) {
      const Range table = LargeTableAt(address, graph_.pointers);
      if (table.empty() || table.size() > bytes_to_recheck_) return;
      bytes_to_recheck_ -= table.size();
      next.push_back(table);
    };
    graph_.pointers.ForEachIn(owner.Within(Range::Of(owner.start, kFirstRead)),
                              add);
  }

  // The end of `block` is 0 if it is not known. The graph may have some parts
  // of a table from one of its copies, and the rest from between two.
  void ReadIfNew(Range block, std::vector<BlockId>& targets,
                 std::vector<Range>& next) {
    constexpr uint64_t kPart = 64 << 10;
    const Range bounds = BoundsOf(block.start);
    const bool is_vector = block.size() > kLargestOwner;
    const bool is_trusted = !graph_.has_chunk_headers && MayBeLargeTable(block);
    const bool takes_bounds =
        block.end == 0 || (block.end > bounds.end && !is_trusted);
    if (takes_bounds) block = bounds;
    const bool is_guessed = takes_bounds && !graph_.has_chunk_headers &&
                            graph_.blocks.Find(block.start) == kNoBlock;
    const uint64_t widest_entry =
        is_guessed ? kWidestGuessedEntry : kWidestEntry;
    for (uint64_t at = block.start;
         at < block.end && late_targets_ + targets.size() < kMostLateTargets;) {
      const Range part = block.Within({at, RoundDown(at, kPart) + kPart});
      at = part.end;
      const bool is_as_read =
          IsAsRead(part) &&
          (!is_vector || IsAsRead(part.Within({part.end - kFirstRead, at})));
      if (is_as_read && !is_vector) return AddLargeTables(part, next);
      if (!is_as_read && !ReadTable(part, widest_entry, targets, next)) {
        is_cut_short_ |= is_vector;
        return;
      }
    }
  }

  // Returns the small blocks that it has read. Many words lead into one new
  // structure, which is read for the first only. Tables take turns at their
  // addresses.
  std::vector<uint64_t> ReadAllNew(Range first, std::vector<BlockId>& targets) {
    absl::flat_hash_set<uint64_t> seen;
    std::vector<uint64_t> small;
    for (std::vector<Range> next = {first};
         !next.empty() && seen.size() < kMostNewBlocks;) {
      const Range block = next.back();
      next.pop_back();
      const bool is_small = block.size() <= kLargestOwner;
      if (!MayBeInHeap(block.start) ||
          (is_small && !seen.empty() && new_blocks_.contains(block.start)) ||
          !seen.insert(block.start).second)
        continue;
      if (is_small) small.push_back(block.start);
      if (const BlockId known = graph_.blocks.Find(block.start);
          known != kNoBlock)
        targets.push_back(known);
      ReadIfNew(block, targets, next);
    }
    return small;
  }

  // Returns whether the word led elsewhere than the graph has it, at any try.
  bool AddLateTargets(uint64_t address) {
    constexpr int kMostTries = 4;
    reads_ = &reads_of_tables_;
    HeapGraph::LateTargets late = {address, {}};
    std::vector<uint64_t> small;
    // What the word leads to may be replaced once more while it is read. If
    // that broke off, the copy may also have come back to the same address.
    uint64_t followed = 0;
    bool broke_off = false;
    bool has_moved = false;
    for (int tries = 0; tries < kMostTries; ++tries) {
      const std::span<const uint64_t> words =
          ReadNow(address, 3 * kPointerSize, /*may_be_global=*/true);
      if (words.empty() || (words.front() == followed && !broke_off)) break;
      followed = words.front();
      has_moved |= followed != graph_.pointers.At(address);
      const size_t before = late.blocks.size();
      small = ReadAllNew(TargetOf(words), late.blocks);
      broke_off = std::exchange(is_cut_short_, false) &&
                  late.blocks.size() > before + 1;
    }
    new_blocks_.insert(small.begin(), small.end());
    late_targets_ += late.blocks.size();
    if (!late.blocks.empty()) graph_.late_targets.push_back(std::move(late));
    return has_moved;
  }

  bool HasMoved(const Owner& owner) {
    reads_ = &reads_of_tables_;
    const std::span<const uint64_t> word =
        ReadNow(owner.source, kPointerSize, /*may_be_global=*/true);
    const bool has_moved =
        !word.empty() && graph_.blocks.Find(word.front()) != owner.block;
    graph_.has_changed |= has_moved;
    return has_moved;
  }

  // Returns whether a word has changed, other than the head of a list.
  bool Check(Range owner, PointerMap& pointers, bool is_stack = false) {
    HostWords words(image_);  // What was read for another owner is too old.
    bool is_changed = false;
    pointers.ForEachIn(owner, [&](uint64_t address, uint64_t target) {
      if (!status_.ok() || !MayBeInHeap(target)) return;
      if (++checked_ % kBetweenReports == 0)
        status_ = progress_(1, graph_.bytes());
      const uint64_t now = WithoutTag(words.At(address).value_or(target));
      const bool has_changed =
          now != target || now != graph_.pointers.At(address);
      graph_.has_changed |= has_changed;
      const uint64_t node =
          has_changed || graph_.blocks.Find(target) == kNoBlock
              ? FirstKnownNode(now)
              : 0;
      if (node != 0) {
        pointers.Redirect(address, target = node);
        KeepRunsBefore(node, address);
      } else if (has_changed ||
                 (!is_stack && MayLeadToCopy(address, pointers))) {
        is_changed |= AddLateTargets(address) || has_changed;
      }
      const BlockId block = graph_.blocks.Find(target);
      if (block != kNoBlock && seen_.size() < kMostOwners &&
          graph_.blocks[block].size() <= kLargestOwner &&
          seen_.insert(block).second)
        waiting_.push_back({address, block, !has_changed && node == 0});
    });
    return is_changed;
  }

  const ProcessImage& image_;
  HeapGraph& graph_;
  GraphProgress progress_;
  absl::Status status_;
  size_t checked_ = 0;
  const MappedAddresses mapped_;
  RangeSet roots_;
  absl::flat_hash_set<BlockId> seen_;
  absl::flat_hash_set<uint64_t> new_blocks_;
  absl::flat_hash_set<uint64_t> settled_links_;  // Many words lead to one list.
  std::vector<uint64_t> long_runs_;  // Their first nodes, in the last list.
  std::vector<Owner> waiting_;
  std::array<uint64_t, PageNumbers::kPage / kPointerSize> buffer_ = {};
  // Each kind has its own allowance.
  size_t reads_of_lists_ = 0;
  size_t reads_of_tables_ = 0;
  size_t* reads_ = &reads_of_lists_;
  size_t late_targets_ = 0;
  uint64_t bytes_to_recheck_ = kMostRecheckedBytes;
  bool is_cut_short_ = false;  // A vector ended before it said.
};

}  // namespace

absl::Status CatchUp(const ProcessImage& image, HeapGraph& graph,
                     GraphProgress progress) {
  return Mender(image, graph, progress).Run();
}

}  // namespace heapsift::cli

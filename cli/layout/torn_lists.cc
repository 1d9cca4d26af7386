#include "cli/layout/torn_lists.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace heapsift::cli {
namespace {

// Each costs a read, of about 2 µs.
constexpr size_t kMostOwners = 1 << 14;
constexpr size_t kMostReadsOfNodes = 1 << 17;

constexpr int kDeepestOwner = 6;
constexpr uint64_t kLargestOwner = 4 << 10;
// A node's links are among its first words.
constexpr uint64_t kFarthestLink = 56;
// So many blocks of one size, linked at one offset, are no coincidence.
constexpr int kShortestList = 8;

class ListMender {
 public:
  ListMender(const ProcessImage& image, HeapGraph& graph)
      : image_(image), graph_(graph), words_(image) {}

  void Run() {
    for (const Root& root : graph_.roots) roots_.Add(root.range);
    for (const Root& root : graph_.roots) {
      if (root.kind == Root::kStatics || root.kind == Root::kStack)
        Check(root.range, graph_.later);
    }
    for (int depth = 0; depth < kDeepestOwner; ++depth) {
      for (const BlockId owner : std::exchange(waiting_, {}))
        Check(graph_.blocks[owner], graph_.pointers);
    }
  }

 private:
  bool IsInFile(uint64_t address) const {
    const Area* area = AreaAt(image_, address);
    return area != nullptr && area->kind >= Area::kFile;
  }

  // It may lie in a page that is newer than the image.
  uint64_t ReadLink(uint64_t address) {
    uint64_t word = 0;
    return ++reads_ <= kMostReadsOfNodes && !IsInFile(address) &&
                   address % kPointerSize == 0 &&
                   (!RunsIn(image_, Range::Of(address, 1)).empty() ||
                    image_.is_present_now(address)) &&
                   image_.memory->Read(address, &word, sizeof word)
               ? word
               : 0;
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

  // The node after the last link that has changed. A list was read over some
  // time, so that may come after many that have not. 0 if there is none.
  uint64_t FirstSettledNode(uint64_t node, uint64_t offset) {
    constexpr int kSettledLinks = 256;
    absl::flat_hash_set<uint64_t> seen;
    uint64_t settled = 0;
    for (int same = 0; same < kSettledLinks && node >= PageNumbers::kPage &&
                       node <= kAddressMask && seen.insert(node).second;) {
      const uint64_t next = ReadLink(node + offset);
      same = next == graph_.pointers.At(node + offset) ? same + 1 : 0;
      if (same == 1 && StartsList(node, offset)) settled = node;
      if (same == kShortestList && settled == 0) break;
      node = next;
    }
    return settled;
  }

  // 0 if `first` leads to no list that the graph has.
  uint64_t FirstKnownNode(uint64_t first) {
    for (uint64_t offset = 0; offset <= kFarthestLink; offset += kPointerSize) {
      if (const uint64_t node = FirstSettledNode(first, offset)) return node;
    }
    return 0;
  }

  void Check(Range owner, PointerMap& pointers) {
    std::vector<std::pair<uint64_t, uint64_t>> words;
    pointers.ForEachIn(owner, [&](uint64_t address, uint64_t target) {
      if (!IsInFile(target) && roots_.Around(target).empty())
        words.emplace_back(address, target);
    });
    for (auto [address, target] : words) {
      const uint64_t now = words_.At(address).value_or(target);
      if (now != target || graph_.blocks.Find(target) == kNoBlock) {
        if (const uint64_t node = FirstKnownNode(now))
          pointers.Redirect(address, target = node);
      }
      const BlockId block = graph_.blocks.Find(target);
      if (block != kNoBlock && seen_.size() < kMostOwners &&
          graph_.blocks[block].size() <= kLargestOwner &&
          seen_.insert(block).second)
        waiting_.push_back(block);
    }
  }

  const ProcessImage& image_;
  HeapGraph& graph_;
  HostWords words_;
  RangeSet roots_;
  absl::flat_hash_set<BlockId> seen_;
  std::vector<BlockId> waiting_;
  size_t reads_ = 0;
};

}  // namespace

void MendTornLists(const ProcessImage& image, HeapGraph& graph) {
  ListMender(image, graph).Run();
}

}  // namespace heapsift::cli

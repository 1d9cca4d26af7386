#include "base/permanent_memory.h"

#include <algorithm>
#include <atomic>

#include "base/align.h"
#include "base/arch.h"
#include "base/sparse.h"
#include "base/system.h"

namespace heapsift {
namespace {

constexpr size_t kAlignment = 64;

struct Block {
  static constexpr size_t kCapacity = (32 << 10) - kAlignment;

  std::atomic<size_t> used;
  alignas(kAlignment) char bytes[kCapacity];
};

// The first block is static, so that start-up needs no mapping.
HEAPSIFT_SPARSE alignas(kPageSize) constinit Block first_block = {};
constinit std::atomic<Block*> current_block = &first_block;

}  // namespace

void* AllocatePermanent(size_t size) {
  size = RoundUp(size, kAlignment);
  if (size > Block::kCapacity / 2) return MapLastingMemory(size);
  while (true) {
    Block* block = current_block.load();
    const size_t offset = block->used.fetch_add(size);
    if (offset + size <= Block::kCapacity) return block->bytes + offset;
    auto* fresh = static_cast<Block*>(MapLastingMemory(sizeof(Block)));
    if (fresh == nullptr) return nullptr;
    if (!current_block.compare_exchange_strong(block, fresh)) {
      UnmapMemory(fresh, sizeof(Block));
    }
  }
}

std::string_view CopyPermanent(std::string_view text) {
  auto* copy = static_cast<char*>(AllocatePermanent(text.size() + 1));
  if (copy == nullptr) return {};
  std::copy(text.begin(), text.end(), copy);
  return {copy, text.size()};
}

}  // namespace heapsift

#include "profiler/guards/guard_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/align.h"
#include "base/system.h"

namespace heapsift {
namespace {

// Not 0, a letter or a small number, which are what programs write by mistake.
constexpr unsigned char kPattern = 0xd7;

void* MapInaccessible(uintptr_t address, size_t size, int flags) {
  return MappingOrNull(
      Syscall(SYS_mmap, address, size, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0));
}

// The kernel usually hands out addresses downwards from the stack, so an early
// mapping is above every later one. With an unlimited stack, and under
// valgrind, mappings start far below it, and it takes a hint.
void* ReserveAboveHeaps(size_t size) {
  const uintptr_t stack = InitialStackPointer();
  const bool starts_low = reinterpret_cast<uintptr_t>(&kPattern) < stack / 2;
  const uintptr_t hint = RoundDown(stack - stack / 8, RealPageSize());
  return MapInaccessible(starts_low ? hint : 0, size, 0);
}

void Fill(uintptr_t begin, uintptr_t end, int byte) {
  memset(reinterpret_cast<void*>(begin), byte, end - begin);
}

bool HoldsPattern(uintptr_t begin, uintptr_t end) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(begin);
  return begin == end || (bytes[0] == kPattern &&
                          memcmp(bytes, bytes + 1, end - begin - 1) == 0);
}

uintptr_t Distance(const GuardedBlock& block, uintptr_t address) {
  if (address < block.address) return block.address - address;
  return address - std::min(address, block.address + block.size);
}

}  // namespace

void Witness::Set(int thread_id, const StackTrace& trace) {
  thread = thread_id;
  depth = std::min(trace.frames.size(), kMaxDepth);
  end = depth < trace.frames.size() ? StackEnd::kTruncated : trace.end;
  std::copy_n(trace.frames.begin(), depth, frames);
}

bool GuardPool::Initialize(size_t slot_count) {
  const size_t size = slot_count * Stride() + RealPageSize();
  void* pages = ReserveAboveHeaps(size);
  if (pages == nullptr) return false;
  blocks_ = static_cast<GuardedBlock*>(
      MapLastingMemory(slot_count * (sizeof *blocks_ + sizeof *free_slots_)));
  if (blocks_ == nullptr) {
    UnmapMemory(pages, size);
    return false;
  }
  free_slots_ = reinterpret_cast<std::atomic<uint32_t>*>(blocks_ + slot_count);
  slot_count_ = slot_count;
  for (size_t slot = 0; slot < slot_count; ++slot) ReturnSlot(slot);
  start_ = reinterpret_cast<uintptr_t>(pages);
  end_ = start_ + size;
  return true;
}

bool GuardPool::HasRoomFor(size_t size, size_t alignment) const {
  return size <= kLargestBlock && alignment <= kPageSize &&
         live_.load(std::memory_order_relaxed) < most_live();
}

std::optional<size_t> GuardPool::TakeSlot() {
  // A cell is empty only if the thread that is returning its slot has stalled.
  const uint32_t entry =
      live_.fetch_add(1) < most_live()
          ? free_slots_[taken_.fetch_add(1) % slot_count_].exchange(0)
          : 0;
  if (entry != 0) return entry - 1;
  live_.fetch_sub(1);
  return std::nullopt;
}

void GuardPool::ReturnSlot(size_t slot) {
  // A slot that a stalled thread left in the cell goes round again.
  for (uint32_t entry = slot + 1; entry != 0;) {
    entry = free_slots_[returned_.fetch_add(1) % slot_count_].exchange(entry);
  }
}

AddressRange GuardPool::Pages(const GuardedBlock& block) {
  return {
      RoundDown(block.address, RealPageSize()),
      RoundUp(block.address + std::max<size_t>(block.size, 1), RealPageSize())};
}

GuardedBlock* GuardPool::Allocate(size_t size, size_t alignment,
                                  bool at_start) {
  const std::optional<size_t> slot = TakeSlot();
  if (!slot) return nullptr;
  const uintptr_t first = start_ + RealPageSize() + *slot * Stride();
  GuardedBlock& block = blocks_[*slot];
  block.state.store(GuardedBlock::kUnused);
  block.size = size;
  block.address =
      at_start ? first
               : RoundDown(first + kLargestBlock - std::max<size_t>(size, 1),
                           alignment);
  const AddressRange pages = Pages(block);
  if (Syscall(SYS_mprotect, pages.begin, pages.end - pages.begin,
              PROT_READ | PROT_WRITE) != 0) {
    ReturnSlot(*slot);
    live_.fetch_sub(1);
    return nullptr;
  }
  Fill(pages.begin, block.address, kPattern);
  Fill(block.address, block.address + size, 0);
  Fill(block.address + size, pages.end, kPattern);
  return &block;
}

void GuardPool::Release(GuardedBlock& block) {
  const AddressRange pages = Pages(block);
  const size_t size = pages.end - pages.begin;
  // A new mapping also gives the memory back, but not at the mapping limit.
  if (MapInaccessible(pages.begin, size, MAP_FIXED) == nullptr) {
    Syscall(SYS_mprotect, pages.begin, size, PROT_NONE);
  }
  ReturnSlot(&block - blocks_);
  live_.fetch_sub(1);
}

GuardedBlock* GuardPool::Nearest(uintptr_t address) const {
  const size_t slot = (address - start_) / Stride();
  GuardedBlock* nearest = nullptr;
  for (size_t at = slot == 0 ? 0 : slot - 1; at <= slot + 1 && at < slot_count_;
       ++at) {
    GuardedBlock& block = blocks_[at];
    if (block.state.load() != GuardedBlock::kUnused &&
        (nearest == nullptr ||
         Distance(block, address) < Distance(*nearest, address))) {
      nearest = &block;
    }
  }
  return nearest;
}

std::optional<uintptr_t> GuardPool::FindDamage(const GuardedBlock& block) {
  const AddressRange pages = Pages(block);
  uintptr_t at = block.address + block.size;
  if (!HoldsPattern(at, pages.end)) {
    while (at + 1 < pages.end && HoldsPattern(at, at + 1)) ++at;
    return at;
  }
  if (HoldsPattern(pages.begin, block.address)) return std::nullopt;
  for (at = block.address - 1; at > pages.begin && HoldsPattern(at, at + 1);) {
    --at;
  }
  return at;
}

}  // namespace heapsift

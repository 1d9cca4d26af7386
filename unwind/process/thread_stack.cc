#include "unwind/process/thread_stack.h"

#include <algorithm>
#include <atomic>

#include "base/align.h"
#include "base/arch.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

// The memory that libc set aside for this thread's stack, TLS and descriptor.
// pthread_getattr_np would allocate, so the start and size are recognised among
// the descriptor's words: no other pair describes a block that ends with the
// descriptor and holds `entry_sp`. Empty on the main thread.
AddressRange FindStackBlock(uint64_t entry_sp) {
  constexpr uint64_t kDescriptorSize = 2304;
  constexpr uint64_t kWord = sizeof(uint64_t);
  // TLS alignment can leave a gap after the descriptor.
  constexpr uint64_t kLargestTail =
      kTlsFollowsThreadPointer ? 1 << 20 : 2 * kPageSize;
  // Or a small number before a stack address would pass for a block.
  constexpr uint64_t kLargestBlock = uint64_t{16} << 30;
  const uint64_t descriptor = ThreadPointer();
  const AddressRange known =
      kTlsFollowsThreadPointer
          ? AddressRange{RoundDown(descriptor - 1, kPageSize), descriptor}
          : AddressRange{descriptor, RoundUp(descriptor + 1, kPageSize)};
  ProbedMemory memory(known);
  uint64_t start = 0;
  uint64_t size = 0;
  const uint64_t first =
      descriptor - (kTlsFollowsThreadPointer ? kDescriptorSize : 0);
  for (uint64_t at = memory.CanRead(first, kWord) ? first : known.begin;
       at < first + kDescriptorSize && memory.ReadWord(at, size);
       at += kWord, start = size) {
    if (start != 0 && start <= entry_sp && entry_sp < descriptor &&
        size <= kLargestBlock && start + size > descriptor &&
        start + size - descriptor <= kLargestTail) {
      return {start, descriptor};
    }
  }
  return {};
}

}  // namespace

bool ThreadStack::AttemptIsDue(uint64_t sp) {
  // Above a known stack there can only be another one.
  if (trusted_.end != 0 && sp >= trusted_.end) return false;
  if (attempts_to_skip_ > 0) {
    --attempts_to_skip_;
    return false;
  }
  constexpr int kLongestBackoff = 255;
  attempts_to_skip_ = backoff_;
  backoff_ = std::min(2 * backoff_ + 1, kLongestBackoff);
  return true;
}

void ThreadStack::Learn(AddressRange stretch) {
  AddressRange range = {RoundDown(stretch.begin, kPageSize),
                        ProcessEntryRange().end};
  // On musl a walk ends just short of the entry, in the function that calls
  // main.
  constexpr uint64_t kStartUpFrames = 256;
  if (range.end - stretch.end > kStartUpFrames) {
    // A fiber can lie right under a stack that has no guard page.
    const AddressRange block = FindStackBlock(stretch.end);
    if (!block.Contains(stretch.begin)) return;
    range = {std::max(range.begin, block.begin), block.end};
  }
  const bool extends = range.end == trusted_.end;
  if ((extends && range.begin >= trusted_.begin) ||
      !IsReadable({range.begin, extends ? trusted_.begin : range.end})) {
    return;
  }
  Trust(range);
}

bool ThreadStack::LearnWithoutProbes(uint64_t sp) {
  if (!HostHasFilter() || Probe({sp, sp + 1}) != Readable::kUnknown) {
    return false;
  }
  // The kernel keeps other mappings this far from the main thread's stack.
  constexpr uint64_t kStackGap = 1 << 20;
  const uint64_t top = ProcessEntryRange().end;
  const uint64_t known = trusted_.end == top ? trusted_.begin : top;
  const AddressRange block = sp < known && known - sp < kStackGap
                                 ? AddressRange{0, top}
                                 : FindStackBlock(sp);
  if (block.Contains(sp)) {
    Trust({std::max(RoundDown(sp, kPageSize), block.begin), block.end});
  }
  return true;
}

void ThreadStack::Trust(AddressRange range) {
  // In this order, a signal handler never sees a range that starts at 0.
  trusted_.begin = range.begin;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  trusted_.end = range.end;
  attempts_to_skip_ = 0;
  backoff_ = 0;
}

}  // namespace heapsift

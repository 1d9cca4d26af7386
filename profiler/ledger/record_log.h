// Hands out the places of records, in the tables and in a ledger alike.
//
// The memory comes in chunks that never move, so a thread may keep a pointer
// into it for as long as it likes. A place is claimed with one
// compare-and-swap. Each claimant first writes down its predecessor's size, so
// the records can be walked even if that predecessor never takes another step.

#ifndef HEAPSIFT_PROFILER_LEDGER_RECORD_LOG_H_
#define HEAPSIFT_PROFILER_LEDGER_RECORD_LOG_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/arch.h"
#include "profiler/format/version2.h"

namespace heapsift {

class RecordLog {
 public:
  static constexpr size_t kFirstChunkSize = kMaxRecordSize;
  static constexpr size_t kMaxChunks = 80;

  struct Chunk {
    size_t size() const { return end - begin; }
    // A page may be larger than a chunk. A file's chunk is then mapped with
    // this many bytes of its neighbours in front.
    size_t lead() const { return begin % RealPageSize(); }

    size_t index;
    uint64_t begin;
    uint64_t end;
  };

  // Chunk sizes double every fourth chunk, so at most a quarter is unused.
  static Chunk ChunkAt(uint64_t offset) {
    const uint64_t unit = offset / kFirstChunkSize;
    const size_t scale =
        static_cast<size_t>(std::countl_zero(unit | 4) ^ 63) - 2;
    const uint64_t step = unit >> scale;
    return {4 * scale + step, (step << scale) * kFirstChunkSize,
            ((step + 1) << scale) * kFirstChunkSize};
  }

  constexpr RecordLog() = default;

  // Writes an empty header, but for its magic number, into zeroed memory.
  void Initialize(char* first_chunk);

  // For a new log, whose memory has been filled with records up to there.
  void SkipTo(uint32_t end);

  // Returns the place of a vacant, zeroed record, or 0. `make_room` must make
  // the log usable up to the offset that it is given, or else return false.
  Ref Reserve(size_t size, absl::FunctionRef<bool(uint64_t end)> make_room);

  // Keeps `memory` as the chunk's, or unmaps it, and the `lead` bytes before
  // it, if another thread was first.
  void Install(const Chunk& chunk, char* memory, size_t lead = 0);
  char* MemoryOf(const Chunk& chunk) const {
    const uintptr_t origin = origins_[chunk.index].load(kAcquire);
    return origin != 0 ? reinterpret_cast<char*>(origin - 1 + chunk.begin)
                       : nullptr;
  }

  [[gnu::always_inline]] char* Locate(uint64_t offset) const {
    return reinterpret_cast<char*>(
        origins_[ChunkAt(offset).index].load(kAcquire) - 1 + offset);
  }
  template <typename T>
  [[gnu::always_inline]] T& At(Ref ref) const {
    return *reinterpret_cast<T*>(Locate(ref * kWordSize));
  }
  // The reverse, which is slower. 0 if it does not lie before `end`.
  Ref RefOf(const v2::Record& record, uint64_t end) const;
  v2::Header& header() const { return At<v2::Header>(0); }

  // Past the last claim. Unlike the header's figure, no other process can
  // change it.
  uint64_t end() const { return last_.load().end(); }

 private:
  static constexpr auto kAcquire = std::memory_order_acquire;

  struct alignas(kWordSize) Claim {
    uint64_t end() const { return ref * kWordSize + size; }

    Ref ref;
    uint32_t size;
  };

  void WriteSize(Claim claim) const;

  std::atomic<Claim> last_{};
  // Where offset 0 would lie if all of the log were laid out as that chunk is,
  // plus 1. 0 for a chunk that has no memory yet.
  std::atomic<uintptr_t> origins_[kMaxChunks] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_RECORD_LOG_H_

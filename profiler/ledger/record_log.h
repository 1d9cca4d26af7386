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
    const size_t scale = std::bit_width(unit | 4) - 3;
    const uint64_t step = unit >> scale;
    return {4 * scale + step, (step << scale) * kFirstChunkSize,
            ((step + 1) << scale) * kFirstChunkSize};
  }

  constexpr RecordLog() = default;

  // Writes an empty header, but for its magic number, into zeroed memory.
  void Initialize(char* first_chunk);

  // Returns the place of a vacant, zeroed record, or 0. `make_room` must make
  // the log usable up to the offset that it is given, or else return false.
  Ref Reserve(size_t size, absl::FunctionRef<bool(uint64_t end)> make_room);

  // Keeps `memory` as the chunk's, or unmaps it, and the `lead` bytes before
  // it, if another thread was first.
  void Install(const Chunk& chunk, char* memory, size_t lead = 0);
  char* MemoryOf(const Chunk& chunk) const {
    return chunks_[chunk.index].load(std::memory_order_acquire);
  }

  char* Locate(uint64_t offset) const {
    const Chunk chunk = ChunkAt(offset);
    return MemoryOf(chunk) + (offset - chunk.begin);
  }
  template <typename T>
  T& At(Ref ref) const {
    return *reinterpret_cast<T*>(Locate(ref * kWordSize));
  }
  v2::Header& header() const { return At<v2::Header>(0); }

  // Past the last claim. Unlike the header's figure, no other process can
  // change it.
  uint64_t end() const { return last_.load().end(); }

 private:
  struct alignas(kWordSize) Claim {
    uint64_t end() const { return ref * kWordSize + size; }

    Ref ref;
    uint32_t size;
  };

  void WriteSize(Claim claim) const;

  std::atomic<Claim> last_{};
  std::atomic<char*> chunks_[kMaxChunks] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_RECORD_LOG_H_

#ifndef HEAPSIFT_PROFILER_TABLES_RECORD_LOG_H_
#define HEAPSIFT_PROFILER_TABLES_RECORD_LOG_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/byte_source.h"
#include "profiler/ledger/ledger.h"
#include "profiler/records.h"

namespace heapsift {

// The private memory behind the records. It grows in chunks that never move, so
// any thread can read it, as a ByteSource, while one thread writes.
class RecordLog final : public ByteSource {
 public:
  constexpr RecordLog() = default;

  // `mirror` gets every change, from the first UpdateMirror on.
  void Initialize(Ledger& mirror);
  void UpdateMirror() { mirror_->CatchUp(*this, header().end); }

  bool Read(uint64_t offset, void* out, size_t size) const override;

  // All that follows is for the writer.

  template <typename T>
  const T& At(Ref ref) const {
    return *reinterpret_cast<const T*>(Locate(ref * kWordSize));
  }
  const RecordsHeader& header() const {
    return *reinterpret_cast<const RecordsHeader*>(first_chunk_);
  }

  // Overwrites `field`, a part of the record `owner` at `ref`, a word at a time
  // and in order.
  template <typename Owner, typename T>
  void Update(Ref ref, const Owner& owner, const T& field, const T& value) {
    static_assert(sizeof(T) % kWordSize == 0);
    const size_t within = reinterpret_cast<const char*>(&field) -
                          reinterpret_cast<const char*>(&owner);
    Store(&field, ref * kWordSize + within, &value, sizeof value);
  }
  template <typename T>
  void UpdateHeader(T RecordsHeader::*field, const T& value) {
    Update(0, header(), header().*field, value);
  }

  // Appends `record`, whose header it fills in, and then `tail`. Returns 0 if
  // there is no memory.
  template <typename Record>
  Ref Append(RecordType type, const Record& record,
             std::string_view tail = {}) {
    return AppendBytes(
        type, {reinterpret_cast<const char*>(&record), sizeof record}, tail, 0);
  }
  Ref AppendZeroed(RecordType type, size_t size) {
    return AppendBytes(type, {}, {}, size);
  }

 private:
  // Chunk sizes double every fourth chunk, so at most a quarter is unused.
  static constexpr size_t kUnit = kMaxRecordSize;
  static constexpr size_t kMaxChunks = 80;

  struct Chunk {
    size_t index;
    uint64_t begin;
    uint64_t end;
  };
  static Chunk ChunkAt(uint64_t offset) {
    const uint64_t unit = offset / kUnit;
    const size_t scale = std::bit_width(unit | 4) - 3;
    const uint64_t step = unit >> scale;
    return {4 * scale + step, (step << scale) * kUnit,
            ((step + 1) << scale) * kUnit};
  }
  char* Locate(uint64_t offset) const {
    const Chunk chunk = ChunkAt(offset);
    return chunks_[chunk.index] + (offset - chunk.begin);
  }

  [[gnu::always_inline]] static void StoreWords(void* to, const void* from,
                                                size_t size) {
#pragma GCC unroll 8
    for (size_t i = 0; i < size / kWordSize; ++i) {
      uint64_t word = 0;
      memcpy(&word, static_cast<const char*>(from) + i * kWordSize, kWordSize);
      using AnyWord [[gnu::may_alias]] = uint64_t;
      __atomic_store_n(static_cast<AnyWord*>(to) + i, word, __ATOMIC_RELEASE);
    }
  }
  [[gnu::always_inline]] void Store(const void* field, uint64_t offset,
                                    const void* value, size_t size) {
    StoreWords(const_cast<void*>(field), value, size);
    if (char* copy = mirror_->CopyAt(offset)) StoreWords(copy, value, size);
  }

  Ref AppendBytes(RecordType type, std::string_view head, std::string_view tail,
                  size_t zeroes);
  bool MakeRoom(size_t size);
  void Commit(RecordHeader record);

  Ledger* mirror_ = nullptr;
  char* chunks_[kMaxChunks] = {};
  // Static, so that a process with no sample maps nothing.
  alignas(64) char first_chunk_[kUnit] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_RECORD_LOG_H_

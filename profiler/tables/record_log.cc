#include "profiler/tables/record_log.h"

#include <algorithm>

#include "base/align.h"
#include "base/system.h"

namespace heapsift {

void RecordLog::Initialize(Ledger& mirror) {
  mirror_ = &mirror;
  chunks_[0] = first_chunk_;
  RecordsHeader empty{};
  empty.magic = kRecordsMagic;
  empty.version = kRecordsVersion;
  empty.size = sizeof empty;
  empty.end = sizeof empty;
  StoreWords(first_chunk_, &empty, sizeof empty);
}

bool RecordLog::Read(uint64_t offset, void* out, size_t size) const {
  const uint64_t end = __atomic_load_n(&header().end, __ATOMIC_ACQUIRE);
  if (offset > end || size > end - offset || (offset | size) % kWordSize != 0) {
    return false;
  }
  auto* to = static_cast<char*>(out);
  for (const uint64_t stop = offset + size; offset < stop;) {
    const auto* from = reinterpret_cast<const uint64_t*>(Locate(offset));
    for (const uint64_t run_end = std::min(stop, ChunkAt(offset).end);
         offset < run_end; offset += kWordSize, to += kWordSize) {
      const uint64_t word = __atomic_load_n(from++, __ATOMIC_ACQUIRE);
      memcpy(to, &word, kWordSize);
    }
  }
  return true;
}

// A record never straddles chunks: the rest of a chunk is padded out.
bool RecordLog::MakeRoom(size_t size) {
  const uint64_t end = header().end;
  const Chunk chunk = ChunkAt(end + size - 1);
  if (chunk.index >= kMaxChunks) return false;
  if (chunks_[chunk.index] == nullptr) {
    chunks_[chunk.index] =
        static_cast<char*>(MapMemory(chunk.end - chunk.begin));
    if (chunks_[chunk.index] == nullptr) return false;
  }
  if (chunk.begin > end) {
    Commit({RecordType::kPadding, static_cast<uint32_t>(chunk.begin - end)});
  }
  return true;
}

Ref RecordLog::AppendBytes(RecordType type, std::string_view head,
                           std::string_view tail, size_t zeroes) {
  const size_t size = RoundUp(head.size() + tail.size() + zeroes, kWordSize);
  if (!MakeRoom(size)) return 0;
  const uint64_t offset = header().end;
  // After a fork in mid-append, the space may not be fresh.
  char* record = static_cast<char*>(memset(Locate(offset), 0, size));
  std::copy(tail.begin(), tail.end(),
            std::copy(head.begin(), head.end(), record));
  Commit({type, static_cast<uint32_t>(size)});
  return offset / kWordSize;
}

void RecordLog::Commit(RecordHeader record) {
  const uint64_t offset = header().end;
  memcpy(Locate(offset), &record, sizeof record);
  // The mirror has an end of its own.
  const uint64_t end = offset + record.size;
  StoreWords(const_cast<uint64_t*>(&header().end), &end, sizeof end);
  UpdateMirror();
}

}  // namespace heapsift

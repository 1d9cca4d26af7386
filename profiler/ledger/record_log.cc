#include "profiler/ledger/record_log.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/system.h"

namespace heapsift {

void RecordLog::Initialize(char* first_chunk) {
  Install(ChunkAt(0), first_chunk);
  Preamble& preamble = header().preamble;
  preamble.version = v2::kVersion;
  preamble.size = sizeof(v2::Header);
  SkipTo(sizeof(v2::Header));
}

void RecordLog::SkipTo(uint32_t end) {
  header().preamble.end = end;
  last_.store({0, end});
}

Ref RecordLog::RefOf(const v2::Record& record, uint64_t end) const {
  for (Chunk chunk = ChunkAt(0); chunk.begin < end;
       chunk = ChunkAt(chunk.end)) {
    const uint64_t within = reinterpret_cast<uintptr_t>(&record) -
                            reinterpret_cast<uintptr_t>(MemoryOf(chunk));
    if (within < std::min(chunk.end, end) - chunk.begin) {
      return (chunk.begin + within) / kWordSize;
    }
  }
  return 0;
}

// A record's size never changes, so it does no harm to write it late.
void RecordLog::WriteSize(Claim claim) const {
  if (claim.ref != 0) Store(At<v2::RecordHeader>(claim.ref).size, claim.size);
}

Ref RecordLog::Reserve(size_t size,
                       absl::FunctionRef<bool(uint64_t end)> make_room) {
  HEAPSIFT_DCHECK(size % kWordSize == 0 && size <= kMaxRecordSize);
  for (Claim last = last_.load();;) {
    WriteSize(last);
    // A record never straddles chunks: the rest of a chunk is left vacant.
    const Chunk chunk = ChunkAt(last.end() + size - 1);
    const uint64_t padding = chunk.begin - std::min(chunk.begin, last.end());
    if (chunk.index >= kMaxChunks || !make_room(last.end() + padding + size)) {
      return 0;
    }
    const Claim claim = {static_cast<Ref>(last.end() / kWordSize),
                         static_cast<uint32_t>(padding != 0 ? padding : size)};
    if (!last_.compare_exchange_strong(last, claim)) continue;
    last = claim;
    if (padding != 0) continue;
    WriteSize(claim);
    RaiseTo(header().preamble.end, claim.end());
    return claim.ref;
  }
}

void RecordLog::Install(const Chunk& chunk, char* memory, size_t lead) {
  uintptr_t none = 0;
  if (!origins_[chunk.index].compare_exchange_strong(
          none, reinterpret_cast<uintptr_t>(memory) - chunk.begin + 1)) {
    UnmapMemory(memory - lead, lead + chunk.size());
  }
}

}  // namespace heapsift

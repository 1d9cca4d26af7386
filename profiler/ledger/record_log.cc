#include "profiler/ledger/record_log.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/system.h"

namespace heapsift {

void RecordLog::Initialize(char* first_chunk) {
  chunks_[0].store(first_chunk);
  Preamble& preamble = header().preamble;
  preamble.version = v2::kVersion;
  preamble.size = sizeof(v2::Header);
  preamble.end = sizeof(v2::Header);
  last_.store({0, sizeof(v2::Header)});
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
  char* none = nullptr;
  if (!chunks_[chunk.index].compare_exchange_strong(none, memory)) {
    UnmapMemory(memory - lead, lead + chunk.size());
  }
}

}  // namespace heapsift

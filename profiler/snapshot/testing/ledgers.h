// Ledgers for tests of the reader, made without the writer.

#ifndef HEAPSIFT_PROFILER_SNAPSHOT_TESTING_LEDGERS_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_TESTING_LEDGERS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "profiler/format/version2.h"

namespace heapsift::test {

// Left by a process that leaked ten blocks of 1000 bytes, allocated and freed
// 50000, and was killed. Released files must stay readable: never replace it.
std::string StoredVersion1Ledger();
// Likewise, from heapsift 0.2.0. Its process also mapped 1 MiB.
std::string StoredVersion2Ledger();

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Writes version 2.
class LedgerBuilder {
 public:
  // `record` starts with a v2::Record, which this fills in.
  template <typename Record>
  void Add(v2::RecordType type, const Record& record,
           std::string_view tail = {}) {
    AddBytes(type, BytesOf(record).append(tail));
  }
  // With one frame, and blocks of 100 bytes. Its number is its id.
  void AddSite(uint32_t id, uint64_t allocated, uint64_t live,
               v2::SiteKind kind = v2::SiteKind::kMalloc);
  void AddString(uint32_t id, std::string_view text);

  // `growth` lengthens the header, as a later release may.
  std::string bytes(size_t growth = 0) const;

  v2::Header header{};

 private:
  void AddBytes(v2::RecordType type, std::string record);

  std::string records_;
};

LedgerBuilder LedgerWithEveryRecord();

}  // namespace heapsift::test

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_TESTING_LEDGERS_H_

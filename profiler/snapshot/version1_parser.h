#ifndef HEAPSIFT_PROFILER_SNAPSHOT_VERSION1_PARSER_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_VERSION1_PARSER_H_

#include <string_view>

#include "base/word_map.h"
#include "profiler/format/version1.h"
#include "profiler/snapshot/record_parser.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Adds the records of a version 1 ledger to a snapshot that has its header.
class Version1Parser {
 public:
  using RecordHeader = v1::RecordHeader;

  Version1Parser(Snapshot& snapshot, SnapshotScope scope)
      : snapshot_(snapshot), scope_(scope) {}

  // False for a corrupt record.
  bool Parse(Ref ref, std::string_view bytes);
  void Finish() { LinkToSites(sites_, snapshot_.samples); }
  bool failed() const { return stacks_.failed() || sites_.failed(); }

 private:
  bool ParseStack(Ref ref, std::string_view bytes);
  bool ParseSite(Ref ref, std::string_view bytes);
  bool ParseSampleBlock(std::string_view bytes);

  Snapshot& snapshot_;
  SnapshotScope scope_;
  // Positions in the snapshot, from 1, by ref.
  WordMap stacks_;
  WordMap sites_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_VERSION1_PARSER_H_

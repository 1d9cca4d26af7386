#ifndef HEAPSIFT_PROFILER_SNAPSHOT_VERSION2_PARSER_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_VERSION2_PARSER_H_

#include <cstdint>
#include <string_view>

#include "base/scratch.h"
#include "base/word_map.h"
#include "profiler/format/version2.h"
#include "profiler/snapshot/record_parser.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Adds the records of a version 2 ledger to a snapshot that has its header.
// Records come in any order, so Finish is what links them.
class Version2Parser {
 public:
  using RecordHeader = v2::RecordHeader;

  Version2Parser(Snapshot& snapshot, SnapshotScope scope)
      : snapshot_(snapshot), scope_(scope) {}

  // False for a corrupt record.
  bool Parse(Ref ref, std::string_view bytes);
  void Finish();
  bool failed() const;

 private:
  // What Finish needs to know of each of the snapshot's sites.
  struct SiteLinks {
    uint64_t module_stamps;
    uint32_t number;
  };

  // Of the samples of one site.
  struct Noise {
    double bytes;
    double variance;
  };

  bool ParseModule(std::string_view bytes);
  bool ParseSite(std::string_view bytes);
  bool ParseSampleBlock(std::string_view bytes);
  bool ParseRegionBlock(std::string_view bytes);
  bool ParseString(std::string_view bytes);
  bool ParseSyntheticFrame(std::string_view bytes);
  bool ParseLabelSet(std::string_view bytes);
  bool ParseHistory(std::string_view bytes);
  bool ParseCgroup(std::string_view bytes);

  void AddNoise(const v2::SampleSlot& slot);
  uint32_t InternStack(const StackTrace& trace);
  uint64_t SumOfStamps(const Snapshot::Stack& stack) const;
  void LinkString(Snapshot::String& string) const;

  Snapshot& snapshot_;
  SnapshotScope scope_;
  ScratchVector<SiteLinks> site_links_;
  ScratchVector<uint64_t> stamps_by_module_;
  ScratchVector<Snapshot::String> strings_;
  ScratchVector<Noise> noise_;
  // These hold positions, from 1.
  WordMap noise_by_number_;
  WordMap strings_by_id_;
  WordMap stacks_by_hash_;
  WordMap sites_by_number_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_VERSION2_PARSER_H_

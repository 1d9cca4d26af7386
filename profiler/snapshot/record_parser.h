// What the parsers of the format's versions have in common.

#ifndef HEAPSIFT_PROFILER_SNAPSHOT_RECORD_PARSER_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_RECORD_PARSER_H_

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/word_map.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// What a snapshot is to hold.
struct SnapshotScope {
  // They can be far more than the sites, and most profiles need none.
  bool samples = false;
  // Mappings and threads, and their sites.
  bool regions = false;
};

// Copies the start of `bytes`, and leaves the rest.
template <typename Record>
bool TakeRecord(std::string_view& bytes, Record& record) {
  if (bytes.size() < sizeof record) return false;
  memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return true;
}

// Fills in `site`'s amounts. False if they are corrupt.
template <typename Counters>
bool SetAmounts(const Counters& counters, bool changed_since_peak,
                Snapshot::Site& site) {
  // Written so that NaN fails.
  if (!(counters.allocated_objects >= 0 && counters.allocated_bytes >= 0)) {
    return false;
  }
  site.allocated = RoundForSite(counters.allocated_objects,
                                counters.allocated_bytes, site.id);
  site.live = RoundForSite(counters.live, site.id);
  site.at_peak =
      changed_since_peak ? RoundForSite(counters.at_peak, site.id) : site.live;
  return site.size_class <= kAnySizeClass;
}

// A slot may precede its site, so it first holds the number that the ledger
// calls that by. This puts the index in its place, and drops the slots of sites
// that the snapshot lacks, unless there is a position `otherwise`. Positions
// count from 1.
template <typename Slot>
void LinkToSites(const WordMap& positions, ScratchVector<Slot>& slots,
                 uint32_t otherwise = 0) {
  size_t kept = 0;
  for (Slot slot : slots) {
    const uint32_t own = positions.Find(slot.site);
    if (const uint32_t position = own != 0 ? own : otherwise) {
      slot.site = position - 1;
      slots[kept++] = slot;
    }
  }
  slots.Resize(kept);
}

// Copies what a version's module record says into the model. False if it is
// corrupt.
template <typename Record>
bool AddModuleRecord(const Record& record, std::string_view tail,
                     Snapshot& snapshot) {
  Snapshot::Module module = {.id = record.id,
                             .is_executable = record.is_executable != 0,
                             .segment_count = record.segment_count,
                             .build_id_size = record.build_id_size,
                             .bias = record.bias,
                             .file_identity = record.file_identity};
  if (record.id == kNoModule || record.path_size > tail.size() ||
      record.build_id_size > sizeof module.build_id_bytes ||
      record.segment_count > Snapshot::Module::kMaxSegments ||
      snapshot.modules.size() >= kMaxModules) {
    return false;
  }
  std::copy_n(record.segments, record.segment_count, module.code_segments);
  std::copy_n(record.build_id, record.build_id_size, module.build_id_bytes);
  snapshot.AddModule(module, {tail.data(), record.path_size});
  return true;
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_RECORD_PARSER_H_

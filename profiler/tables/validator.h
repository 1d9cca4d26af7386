#ifndef HEAPSIFT_PROFILER_TABLES_VALIDATOR_H_
#define HEAPSIFT_PROFILER_TABLES_VALIDATOR_H_

#include <cstddef>
#include <string_view>

#include "base/word_map.h"
#include "profiler/tables/heap_tables.h"

namespace heapsift {

// Checks that the parts of the tables agree, for tests. It holds only while no
// thread is in the tables, and none has been abandoned there.
class TablesValidator {
 public:
  // The first invariant that is broken; empty if none is.
  static std::string_view Validate(const HeapTables& tables);

 private:
  struct Sum {
    Weight weight;
    uint64_t samples;
  };

  explicit TablesValidator(const HeapTables& tables) : tables_(tables) {}

  void CheckSamples();
  void CheckRegions();
  void CheckSample(const SampleTable::Seen& seen);
  void CheckSites();
  void CheckSite(Ref ref);
  Sum& SumOf(Ref site);
  void Require(bool holds, std::string_view invariant) {
    if (!holds && broken_.empty()) broken_ = invariant;
  }

  const HeapTables& tables_;
  std::string_view broken_;
  ScratchVector<Sum> sums_;
  WordMap sum_positions_;  // From 1, by site.
  size_t sites_with_samples_ = 0;
  uint64_t live_bytes_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_VALIDATOR_H_

#include "profiler/recorder/own_tables.h"

#include "base/sparse.h"
#include "base/system.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"

namespace heapsift {
namespace {

HEAPSIFT_SPARSE constinit AddressFilter::FirstTable first_filter_table;
constinit WipedOnFork<std::atomic<Ledger*>> attached_ledger;

}  // namespace

constinit AddressFilter address_filter(first_filter_table);
HEAPSIFT_SPARSE constinit HeapTables own_tables;

void InitializeOwnTables() {
  const Options& options = ProfilerOptions();
  own_tables.Initialize(address_filter, *attached_ledger, options.max_memory,
                        options.ledger_directory.empty() ? 1 : 2,
                        options.seed != 0 ? options.seed : RandomSeed());
}

const ByteSource& OwnRecords() {
  static constinit const Records::Source source(own_tables.records());
  return source;
}

}  // namespace heapsift

#ifndef HEAPSIFT_PROFILER_TABLES_MODULE_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_MODULE_TABLE_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/stack_trace.h"
#include "profiler/tables/free_list.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/records.h"
#include "unwind/process/modules.h"

namespace heapsift {

// All but its stamp, and the path that follows it.
v2::ModuleRecord ToRecord(const Module& module);

// Gives a record to each module that a site names. Lock-free.
class ModuleTable {
 public:
  constexpr ModuleTable() = default;

  void Initialize(Records& records, MemoryBudget& budget);

  // Returns the module's stamp; 0 if its record does not fit.
  uint64_t Intern(const Module& module);
  // Returns the sum of the frames' stamps.
  std::optional<uint64_t> Intern(absl::Span<const Frame> frames);

  // For an id that no site holds, and that is about to be reused.
  void Forget(ModuleId id);

 private:
  // Records have room for paths of 64 bytes times a power of two.
  static constexpr size_t kSizeClasses = 7;

  Ref TakeRecord(size_t path_size);
  void GiveBack(Ref ref);
  Ref Add(const Module& module);
  uint64_t StampAt(Ref ref);

  std::atomic<Ref> by_id_[kMaxModules] = {};  // First: see HeapTables.
  Records* records_ = nullptr;
  MemoryBudget* budget_ = nullptr;
  // For when sites have taken the rest, since they never give it back.
  MemoryBudget reserve_;
  FreeList vacant_[kSizeClasses];
  std::atomic<uint64_t> last_stamp_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_MODULE_TABLE_H_

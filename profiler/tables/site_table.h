#ifndef HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/hash.h"
#include "profiler/records.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/record_log.h"
#include "profiler/tables/table_handle.h"
#include "unwind/process/modules.h"
#include "unwind/stack_trace.h"

namespace heapsift {

// A stack with its hash, which is computed outside the tables' lock.
struct HashedStack {
  explicit HashedStack(const StackTrace& stack)
      : trace(stack),
        hash(HashWords(stack.frames, static_cast<uint64_t>(stack.end)) >> 32) {}

  StackTrace trace;
  uint32_t hash;
};

ModuleRecord ToRecord(const Module& module);

// Interns modules, stacks and sites as records. One thread at a time.
class SiteTable {
 public:
  constexpr SiteTable() = default;

  // Each byte of a record counts `copies` times against `budget`.
  void Initialize(RecordLog& log, MemoryBudget budget, size_t copies);

  // Never fails: what does not fit goes to the overflow site.
  Ref Intern(const HashedStack& stack, size_t size);

  // False if it does not fit.
  bool InternModule(const Module& module);

  // What stacks with a frame in no module have taken of the budget. Any thread.
  uint64_t generated_bytes() const {
    return generated_bytes_.load(std::memory_order_relaxed);
  }

 private:
  struct alignas(8) Entry {
    uint32_t hash;
    Ref stack;
  };
  using Table = TableHandle<std::atomic<Entry>>;

  Ref FindStack(const HashedStack& stack) const;
  Ref AddStack(const HashedStack& stack);
  Ref AppendStack(const StackTrace& trace);
  Ref AddSite(Ref stack, uint32_t size_class);
  bool Reserve();
  static void Place(Table table, Entry entry);
  bool HasModule(ModuleId id) const {
    return (recorded_modules_[id / 64] >> id % 64 & 1) != 0;
  }
  bool Spend(size_t record_size) {
    return budget_.Spend(record_size * copies_);
  }

  RecordLog* log_ = nullptr;
  MemoryBudget budget_;
  size_t copies_ = 0;
  std::atomic<Table> table_{};
  size_t stack_count_ = 0;
  std::atomic<uint64_t> generated_bytes_ = 0;
  Ref overflow_site_ = 0;
  uint64_t recorded_modules_[kMaxModules / 64] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_

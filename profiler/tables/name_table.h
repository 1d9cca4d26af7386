// Sets of labels, and their strings, with no lock.
//
// Each is found by a hash of its content, and stays for good. Threads that race
// may each add the same one.

#ifndef HEAPSIFT_PROFILER_TABLES_NAME_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_NAME_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "profiler/tables/hash_index.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/records.h"

namespace heapsift {

class NameTable {
 public:
  using Label = v2::LabelSetRecord::Label;

  constexpr NameTable() = default;

  void Initialize(Records& records, size_t budget);
  // The names of frames draw on it too.
  MemoryBudget& budget() { return budget_; }

  // A string's id; 0 if it is not there, or if there is no room.
  Ref FindString(std::string_view text) const;
  Ref InternString(std::string_view text);

  // Equal for equal strings, as their ids need not be. 0 for the id 0.
  uint64_t HashOf(Ref string) const;

  // Likewise 0. Only while there are fewer than `most` sets is a new one added.
  Ref InternLabelSet(std::span<const Label> labels, uint32_t most);
  // These take 0 as the empty set. The id is what a site calls it.
  std::span<const Label> LabelsOf(Ref set) const;
  uint32_t IdOf(Ref set) const {
    return set != 0 ? records_->At<v2::LabelSetRecord>(set).id : 0;
  }
  uint32_t label_set_count() const { return label_sets_.load(); }

 private:
  Ref Find(uint64_t hash) const;
  Ref Add(uint64_t hash, v2::RecordType type, size_t size,
          absl::FunctionRef<void(Ref)> fill);

  Records* records_ = nullptr;
  MemoryBudget budget_;
  HashIndex index_;
  std::atomic<uint32_t> label_sets_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_NAME_TABLE_H_

// The names of interpreters' frames, which last as long as a site needs them.
//
// A site holds its frames, and a frame holds the strings of its function and
// file. Generated code brings new names without end, so once three quarters of
// the budget are in use, each new name pays for a look at some records: idle
// sites retire, and the names that nothing holds go with them.
//
// It has no lock. Records retire as sites do, through their count of users.
// Threads that race may each add the same name, and a hold on either will do.

#ifndef HEAPSIFT_PROFILER_TABLES_FRAME_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_FRAME_TABLE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "profiler/tables/free_list.h"
#include "profiler/tables/hash_index.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/records.h"

namespace heapsift {

class FrameTable {
 public:
  constexpr FrameTable() = default;

  void Initialize(Records& records, MemoryBudget& budget);

  // kUnnamedSyntheticFrame if there is no room. Of a long text it keeps the
  // end.
  Frame Intern(RuntimeId runtime, std::string_view function,
               std::string_view file, uint32_t line);

  // Changes whenever a frame that Intern has given may have retired.
  uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }

  // For a site's frames, of any kind. Hold fails, and holds none, if another
  // thread has retired one since it was interned.
  bool Hold(absl::Span<const Frame> frames);
  void Release(absl::Span<const Frame> frames);

  // How many records the caller is to look at, for sites and frames to retire.
  size_t TakeLooks() {
    constexpr size_t kMostLooks = 1024;
    return looks_.load(std::memory_order_relaxed) != 0
               ? std::min(looks_.exchange(0), kMostLooks)
               : 0;
  }
  // For a record that had the type kSyntheticFrame.
  void RetireIfUnused(Ref frame);

 private:
  // Ends each record, where readers do not look.
  struct Tail {
    struct alignas(kWordSize) Identity {
      uint64_t key : 56;
      uint64_t index_level : 8;
    };
    struct alignas(kWordSize) Strings {
      Ref function;
      Ref file;
    };

    Identity identity;
    uint64_t strings;  // A frame's Strings, or the link of a free list.
  };

  static constexpr size_t kSizeStep = 16;
  static constexpr size_t kLongestText = 256;
  static constexpr size_t kSizeClasses =
      (sizeof(v2::StringRecord) + kLongestText + sizeof(Tail)) / kSizeStep + 1;

  v2::Record& At(Ref ref) const { return records_->At<v2::Record>(ref); }
  Tail& TailOf(Ref ref) const;
  Tail::Strings StringsOf(Ref frame) const;

  // These return a record with one more user, or 0.
  Ref FindAndPin(uint64_t key, absl::FunctionRef<bool(v2::Record&)> accept);
  Ref FindAndPin(uint64_t key);
  Ref PinString(std::string_view text);
  Ref Add(uint64_t key, v2::RecordType type, size_t size,
          absl::FunctionRef<void(Ref)> fill);

  Ref TakeRecord(size_t size);
  bool AddFrame(Frame frame, RuntimeId runtime, std::string_view function,
                std::string_view file, uint32_t line);
  void UnpinString(Ref string);
  void Retire(Ref claimed);

  Records* records_ = nullptr;
  MemoryBudget* budget_ = nullptr;
  size_t reserve_ = 0;  // The last quarter of the budget.
  HashIndex index_;
  FreeList retired_[kSizeClasses];
  std::atomic<size_t> retired_cost_ = 0;
  std::atomic<size_t> looks_ = 0;
  std::atomic<uint64_t> epoch_ = 0;
  std::atomic<uint32_t> last_string_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_FRAME_TABLE_H_

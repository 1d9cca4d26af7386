// What the kernel has said of the process: the header's figures, three
// histories and its cgroup.

#ifndef HEAPSIFT_PROFILER_TABLES_KERNEL_RECORDS_H_
#define HEAPSIFT_PROFILER_TABLES_KERNEL_RECORDS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "profiler/format/version2.h"
#include "profiler/tables/records.h"

namespace heapsift {

// Only one thread at a time may call AddLook, SetCgroup or Forget.
class KernelRecords {
 public:
  struct Look {
    int64_t monotonic_nanos;
    uint64_t heap;  // The part of it that can have pages by now.
    // As in v2::Kernel.
    uint64_t resident;
    uint64_t held;
    uint64_t peak_resident;
    uint64_t threads;
    uint64_t anonymous = 0;
  };

  constexpr KernelRecords() = default;

  void Initialize(Records& records) { records_ = &records; }

  void AddLook(const Look& look);
  void SetCgroup(std::string_view lines, uint64_t limit,
                 std::optional<uint64_t> oom_kills);

  bool HeapHasNewPeak() const {
    return Load(records_->header().totals.peak_bytes,
                std::memory_order_relaxed) !=
           known_peak_.load(std::memory_order_relaxed);
  }
  // Gives that peak the RSS of the last look, or none. If the next look finds
  // the heap still there, it may know better.
  void NoteHeapPeak(bool last_look_is_fresh);

  // For a child, before it has a ledger. It keeps the places of the records.
  void Forget();

 private:
  struct Cgroup {
    v2::CgroupRecord head;
    char text[1024];
  };

  v2::Kernel& figures() const { return records_->header().kernel; }
  // Null if the ledger has no room to spare.
  template <typename T>
  T* PlaceOf(Ref& ref);
  void AddPoint(Ref& history, uint64_t id, uint64_t bytes);
  void ShowHeapPeak(const Look& look);

  Records* records_ = nullptr;
  Ref resident_history_ = 0;
  Ref held_history_ = 0;
  Ref anonymous_history_ = 0;
  Ref cgroup_ = 0;
  // Of the newest point.
  uint32_t tick_ = 0;
  size_t index_ = 0;
  std::atomic<uint64_t> known_peak_ = 0;
  uint64_t shown_peak_ = 0;  // The last that a look has seen.
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_KERNEL_RECORDS_H_

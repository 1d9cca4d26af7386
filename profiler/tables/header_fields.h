// The header's settings, notices and counts of losses, which no table owns.

#ifndef HEAPSIFT_PROFILER_TABLES_HEADER_FIELDS_H_
#define HEAPSIFT_PROFILER_TABLES_HEADER_FIELDS_H_

#include <atomic>
#include <cstdint>

#include "base/atomic_words.h"
#include "profiler/format/header.h"
#include "profiler/tables/records.h"

namespace heapsift {

// A view, with no state. Each change is lock-free, and reaches the ledger.
class HeaderFields {
 public:
  explicit HeaderFields(Records& records) : records_(records) {}

  void SetHost(AllocatorKind allocator, bool records_regions);
  void SetRuntimeFact(uint64_t v2::Runtimes::*fact, uint64_t value);
  void Report(RuntimeId runtime, uint64_t v2::RuntimeReport::*fact,
              uint64_t value);
  void CountUnreadStack(RuntimeId runtime);
  void SetNotice(uint64_t v2::Notices::*notice, uint64_t value);
  void NoteUnreportedStart();
  void SetAttached(const v2::Descent& descent);
  void AddToAttachment(uint64_t v2::Attachment::*figure, uint64_t amount);
  void CountRuntimeLoss(uint64_t v2::Runtimes::*loss);
  void CountMissedSamples(uint64_t count);
  void CountUnknownModules(uint64_t count);
  void SetProcess(const ProcessIdentity& process);
  void SetMethod(uint64_t method) {
    if (Load(header().settings.method, std::memory_order_relaxed) != method)
        [[unlikely]] {
      SetSetting(&v2::Settings::method, method);
    }
  }
  void SetInterval(uint64_t interval, int64_t monotonic_nanos);
  void SetSetting(uint64_t v2::Settings::*setting, uint64_t value);

 private:
  v2::Header& header() const { return records_.header(); }

  Records& records_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HEADER_FIELDS_H_

#ifndef HEAPSIFT_PROFILER_DUMPS_KEPT_FILES_H_
#define HEAPSIFT_PROFILER_DUMPS_KEPT_FILES_H_

#include <atomic>
#include <cstdint>

#include "base/permanent_memory.h"

namespace heapsift {

// Remembers a process's newest profiles, for HEAPSIFT_KEEP. A name cannot be
// trusted to say whose a file is: pids and start times repeat across
// namespaces. Lock-free; all zeroes is empty.
class KeptFiles {
 public:
  constexpr KeptFiles() = default;

  // Takes a non-zero word that stands for a file. Returns the one that is now
  // too old, or 0. `keep` must never change.
  uint64_t Add(uint64_t file, uint64_t keep) {
    std::atomic<uint64_t>* ring = ring_.load();
    if (ring == nullptr) {
      auto* fresh = static_cast<std::atomic<uint64_t>*>(
          AllocatePermanent(keep * sizeof *ring));
      if (fresh == nullptr) return 0;
      if (ring_.compare_exchange_strong(ring, fresh)) ring = fresh;
    }
    return ring[count_.fetch_add(1) % keep].exchange(file);
  }

 private:
  std::atomic<std::atomic<uint64_t>*> ring_ = nullptr;
  std::atomic<uint64_t> count_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_KEPT_FILES_H_

#ifndef HEAPSIFT_UNWIND_PROCESS_WORKSPACE_H_
#define HEAPSIFT_UNWIND_PROCESS_WORKSPACE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/process/probed_memory.h"
#include "unwind/registers.h"
#include "unwind/walk/row_cache.h"
#include "unwind/walk/walker.h"

namespace heapsift {

// The memory for one walk, too much for either the caller's stack or TLS.
// Workspaces are pooled: there are as many as there have been concurrent walks.
class Workspace {
 public:
  // Room beyond the depth limit for methods that report our own frames too.
  static constexpr size_t kSpareFrames = 16;

  // Exclusive use of a workspace. Lock-free and async-signal-safe.
  class Lease {
   public:
    explicit Lease(size_t max_depth);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      if (workspace_ != nullptr) {
        workspace_->holder_.store(0, std::memory_order_release);
      }
    }

    // Null if there is no memory.
    Workspace* get() const { return workspace_; }

   private:
    Workspace* workspace_;
  };

  absl::Span<Frame> frames() {
    return {reinterpret_cast<Frame*>(this + 1), max_depth_};
  }
  absl::Span<Frame> frames_with_spare() {
    return {frames().data(), max_depth_ + kSpareFrames};
  }

  // For an interpreter's frames: `max_depth` words each, and the last twice
  // that.
  absl::Span<uint64_t> frame_ends() {
    return {frames_with_spare().end(), max_depth_};
  }
  absl::Span<Frame> merged_frames() { return {frame_ends().end(), max_depth_}; }
  absl::Span<uint64_t> interpreter_frames() {
    return {merged_frames().end(), 2 * max_depth_};
  }

  std::array<char, 320> interpreter_text;
  ScatteredMemory::ProbedPages interpreter_pages;

  Registers start;
  Walker::Scratch walker;
  CfiInterpreter interpreter;
  // For code that has no table.
  Row scanned_row;
  RowCache rows;

 private:
  explicit Workspace(size_t max_depth) : max_depth_(max_depth) {}

  bool TryClaim(size_t max_depth);
  static Workspace* ClaimAny(size_t max_depth);
  static Workspace* ReclaimAbandoned(size_t max_depth);

  // The thread pointer of the thread that uses it, or 0.
  std::atomic<uintptr_t> holder_ = 0;
  // How many leases that thread had taken before.
  uint32_t turn_ = 0;
  size_t max_depth_;
  Workspace* next_ = nullptr;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_WORKSPACE_H_

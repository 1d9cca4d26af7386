#include "unwind/process/workspace.h"

#include <new>

#include "base/arch.h"
#include "base/permanent_memory.h"

namespace heapsift {
namespace {

constinit std::atomic<Workspace*> all_workspaces = nullptr;
// Reusing it keeps a workspace in one core's cache.
constinit thread_local Workspace* last_used = nullptr;
constinit thread_local uint32_t leases_taken = 0;

}  // namespace

Workspace::Lease::Lease(size_t max_depth) : workspace_(last_used) {
  if (workspace_ == nullptr || !workspace_->TryClaim(max_depth)) [[unlikely]] {
    workspace_ = last_used = ClaimAny(max_depth);
  }
}

bool Workspace::TryClaim(size_t max_depth) {
  uintptr_t nobody = 0;
  if (max_depth_ != max_depth || holder_.load(std::memory_order_relaxed) != 0 ||
      !holder_.compare_exchange_strong(nobody, ThreadPointer(),
                                       std::memory_order_acquire)) {
    return false;
  }
  turn_ = leases_taken++;
  return true;
}

// A signal handler that jumps out of a walk leaves its lease behind. Walks do
// not nest this deeply, so of so many leases of one thread, the oldest is such.
Workspace* Workspace::ReclaimAbandoned(size_t max_depth) {
  constexpr int kMostHeld = 8;
  int held = 0;
  Workspace* oldest = nullptr;
  for (Workspace* at = all_workspaces.load(); at != nullptr; at = at->next_) {
    if (at->holder_.load() != ThreadPointer() || at->max_depth_ != max_depth) {
      continue;
    }
    if (++held == 1 ||
        leases_taken - at->turn_ > leases_taken - oldest->turn_) {
      oldest = at;
    }
  }
  if (held < kMostHeld) return nullptr;
  oldest->turn_ = leases_taken++;
  return oldest;
}

Workspace* Workspace::ClaimAny(size_t max_depth) {
  for (Workspace* at = all_workspaces.load(); at != nullptr; at = at->next_) {
    if (at->TryClaim(max_depth)) return at;
  }
  if (Workspace* abandoned = ReclaimAbandoned(max_depth)) return abandoned;
  void* storage = AllocatePermanent(
      sizeof(Workspace) + (5 * max_depth + kSpareFrames) * sizeof(Frame));
  if (storage == nullptr) return nullptr;
  auto* fresh = new (storage) Workspace(max_depth);
  fresh->TryClaim(max_depth);
  while (!all_workspaces.compare_exchange_weak(fresh->next_, fresh)) {
  }
  return fresh;
}

}  // namespace heapsift

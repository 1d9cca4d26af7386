#include "unwind/process/workspace.h"

#include <new>

#include "base/permanent_memory.h"

namespace heapsift {
namespace {

constinit std::atomic<Workspace*> all_workspaces = nullptr;
// Reusing it keeps a workspace in one core's cache.
constinit thread_local Workspace* last_used = nullptr;

}  // namespace

Workspace::Lease::Lease(size_t max_depth) : workspace_(last_used) {
  if (workspace_ == nullptr || !workspace_->TryClaim(max_depth)) [[unlikely]] {
    workspace_ = last_used = ClaimAny(max_depth);
  }
}

bool Workspace::TryClaim(size_t max_depth) {
  return max_depth_ == max_depth && !in_use_.load(std::memory_order_relaxed) &&
         !in_use_.exchange(true, std::memory_order_acquire);
}

Workspace* Workspace::ClaimAny(size_t max_depth) {
  for (Workspace* at = all_workspaces.load(); at != nullptr; at = at->next_) {
    if (at->TryClaim(max_depth)) return at;
  }
  void* storage = AllocatePermanent(sizeof(Workspace) +
                                    (max_depth + kSpareFrames) * sizeof(Frame));
  if (storage == nullptr) return nullptr;
  auto* fresh = new (storage) Workspace(max_depth);
  while (!all_workspaces.compare_exchange_weak(fresh->next_, fresh)) {
  }
  return fresh;
}

}  // namespace heapsift

#include "profiler/snapshot/difference.h"

namespace heapsift {

Baseline::Baseline(const Snapshot& earlier) {
  for (const Snapshot::Site& site : earlier.sites) {
    if (!sites_.push_back(site.allocated)) return;
    positions_.Set(site.id, sites_.size());
  }
}

bool Baseline::SubtractAllocated(Snapshot& later) const {
  ScratchVector<bool> survives;
  if (failed() || !survives.Resize(sites_.size())) return false;
  for (Snapshot::Site& site : later.sites) {
    if (const uint32_t position = positions_.Find(site.id)) {
      site.allocated -= sites_[position - 1];
      survives[position - 1] = true;
    }
  }
  Snapshot::Site* retired = nullptr;
  for (size_t i = 0; i < sites_.size(); ++i) {
    if (survives[i]) continue;
    if (retired == nullptr) {
      retired = later.CatchAllSite(later.EndOfMissingSites());
      if (retired == nullptr) return false;
    }
    retired->allocated -= sites_[i];
  }
  return true;
}

}  // namespace heapsift

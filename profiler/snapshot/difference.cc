#include "profiler/snapshot/difference.h"

namespace heapsift {
namespace {

// Wraps, since a ledger may claim any amounts.
void Deduct(const Amount& amount, Amount& from) {
  __builtin_sub_overflow(from.objects, amount.objects, &from.objects);
  __builtin_sub_overflow(from.bytes, amount.bytes, &from.bytes);
}

}  // namespace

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
      Deduct(sites_[position - 1], site.allocated);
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
    Deduct(sites_[i], retired->allocated);
  }
  return true;
}

}  // namespace heapsift

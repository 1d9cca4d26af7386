#include "profiler/recorder/before_confinement.h"

#include "base/dynamic_symbols.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/own_tables.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

// Those that were loaded at the start. Only the loader may walk the rest.
void RegisterPermanentModules() {
  for (const link_map* at = FirstObject(); at != nullptr;
       at = NextInSearchOrder(at)) {
    ModuleAt(reinterpret_cast<uint64_t>(at->l_ld));
  }
}

// A program with an allocator of its own may yet report its blocks.
bool MayTakeSamples() { return ProcessIsProfiled() || ProfilerIsSuspended(); }

}  // namespace

void PrepareForNewRoot() {
  if (!MayTakeSamples()) return;
  const BusyScope busy;
  EnsureLedger();
  RegisterPermanentModules();
}

void PrepareForFilter(const HostFilter& filter) {
  if (!MayTakeSamples()) return;
  PrepareForNewRoot();
  const BusyScope busy;
  // Their system calls do not pass through our gate.
  if (NeedsLibrary(CurrentMethod())) SelectMethod(Method::kCfi);
  // A walk, for the memory that it maps and the stack bounds that it learns.
  CaptureForReport(Workspace::Lease(ProfilerOptions().max_depth).get());
  if (Ledger* ledger = OwnLedger()) ledger->storage().PrepareFor(filter);
}

}  // namespace heapsift

// The registry of the modules that walks pass through. It is lock-free.
//
// A module's id outlives dlclose for as long as a stored stack holds it. A walk
// needs no hold, since the modules on its own stack stay loaded. Ids are reused
// only once they are scarce, so that most processes never lose a name.

#ifndef HEAPSIFT_UNWIND_PROCESS_MODULES_H_
#define HEAPSIFT_UNWIND_PROCESS_MODULES_H_

#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/process/module_description.h"

namespace heapsift {

// The module that now holds `address`, registered on first sight; or null.
const Module* ModuleAt(uint64_t address);

// The module of the running program, or null.
const Module* ExecutableModule();

// Whether the module that has this id is what now holds `address`.
bool IsLoadedAt(ModuleId id, uint64_t address);

// For a module that is held, or that the calling thread has frames in.
const Module& ModuleById(ModuleId id);

// Keeps the ids in a stack, which the calling thread has just captured, from
// being reused.
void HoldModules(absl::Span<const Frame> frames);
void ReleaseModules(absl::Span<const Frame> frames);

// True if the module is certain to have been unloaded.
bool IsUnloaded(ModuleId id);

// Registrations that find ids scarce ask for a few turns of reclaiming. This
// takes one, if any is left.
bool TakeReclaimingTurn();
// Ids up to this one have been in use.
ModuleId HighestModuleId();
// Succeeds for a module that is unloaded and not held. The caller then erases
// every trace of it, and frees the id.
bool ClaimModuleId(ModuleId id);
void FreeModuleId(ModuleId id);

// How often there has been no id for a module, since the last call.
uint64_t TakeUnknownModules();

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_MODULES_H_

// The registry of every module that a walk has passed through. It is lock-free
// and append-only: a module's record outlives dlclose.

#ifndef HEAPSIFT_UNWIND_PROCESS_MODULES_H_
#define HEAPSIFT_UNWIND_PROCESS_MODULES_H_

#include <link.h>

#include <cstdint>
#include <string_view>

#include "base/stack_trace.h"
#include "unwind/module_image.h"

namespace heapsift {

struct Module {
  std::string_view build_id() const {
    return {build_id_bytes, image.build_id.end - image.build_id.begin};
  }

  ModuleId id;
  bool is_executable;
  bool unloadable;
  // It holds the profiler, whose frames are left out.
  bool hidden;
  // glibc or its loader.
  bool is_c_runtime;
  // A later load at this address is certain to be told from this one.
  bool recognisable;
  uint64_t bias;
  uint64_t eh_frame_hdr;
  // FileIdentity of a file with no build id; otherwise 0.
  uint64_t file_identity;
  std::string_view path;
  char build_id_bytes[kMaxBuildIdSize];
  ModuleImage image;

  // For recognising the module again.
  const link_map* object;
  std::string_view loader_name;
  uint64_t map_start;
  AddressRange fingerprinted;
  uint64_t fingerprint;
  const Module* next_in_bucket;
};

// Call once, before anything can have been loaded by dlopen: what is loaded now
// is never unloaded. Frames in `hidden`, which may be null, are left out.
void InitializeModules(const link_map* hidden);

// Objects up to this one in the loader's list are never unloaded.
const link_map* LastPermanentObject();

// The module that now holds `address`, registered on first sight; or null.
const Module* ModuleAt(uint64_t address);

// Whether `module` is what now holds `address`.
bool IsLoadedAt(const Module& module, uint64_t address);

// `id` must have come from a registered module.
const Module& ModuleById(ModuleId id);

// The file name by which the program was started.
std::string_view ProgramName();

// The module of the running program, or null.
const Module* ExecutableModule();

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_MODULES_H_

// What is known of one loaded object, and how to recognise it again.

#ifndef HEAPSIFT_UNWIND_PROCESS_MODULE_DESCRIPTION_H_
#define HEAPSIFT_UNWIND_PROCESS_MODULE_DESCRIPTION_H_

#include <link.h>

#include <cstdint>
#include <string_view>

#include "base/stack_trace.h"
#include "base/text.h"
#include "unwind/module_image.h"
#include "unwind/process/object_locator.h"
#include "unwind/process/unindexed_tables.h"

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
  // A part of the C library, or its loader.
  bool is_c_runtime;
  bool is_musl;
  bool has_go;
  // A later load at this address is certain to be told from this one.
  bool recognisable;
  uint64_t bias;
  uint64_t eh_frame_hdr;
  // Stands in for it if that is 0.
  TableHeader made_header;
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
};

// Call once, before anything can have been loaded by dlopen: what is loaded now
// is never unloaded. Frames in `hidden`, which may be null, are left out.
void InitializeModules(const link_map* hidden);

// The file name by which the program was started.
std::string_view ProgramName();

// Fills in all but the id and the path, which it appends to `path`. The name
// that it leaves in `module` is the loader's own string.
bool DescribeModule(const LocatedObject& found, Module& module, Text& path);

// Whether `found` lies as the module did. This reads nothing of the object.
bool HasPlaceOf(const Module& module, const LocatedObject& found);
// Whether it is the module. It must stay loaded during the call.
bool IsSameModule(const Module& module, const LocatedObject& found);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_MODULE_DESCRIPTION_H_

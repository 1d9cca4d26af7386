// Finds the loaded object that holds an address, with no lock.
//
// glibc 2.35 and later do that for us. Elsewhere, objects that were there at
// the start are in a table of ours, and the rest are found in the loader's
// list, which another thread may be changing. So each link of it is probed and
// checked against the link back, and no object is read but the one that holds
// the address.

#ifndef HEAPSIFT_UNWIND_PROCESS_OBJECT_LOCATOR_H_
#define HEAPSIFT_UNWIND_PROCESS_OBJECT_LOCATOR_H_

#include <link.h>

#include <cstdint>

#include "absl/types/span.h"

namespace heapsift {

struct LocatedObject {
  const link_map* object;
  uint64_t map_start;
  uint64_t eh_frame_hdr;
};

// Call once. It calls NotePermanentObjects.
void InitializeLocator();

// The object must stay loaded during the call.
bool LocateObject(uint64_t address, LocatedObject& found);

// Empty if they cannot be found. The same goes for this object.
absl::Span<const Elf64_Phdr> ProgramHeadersOf(const link_map* object);

// These two read nothing of the object, which may be going away.
// Null if no object holds `address`.
const link_map* ObjectAt(const void* address);
// True only if it is certain that no object lies as `place` did.
bool IsVacated(const LocatedObject& place);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_OBJECT_LOCATOR_H_

// MiniDebugInfo: the compressed symbol table that some stripped files keep.

#ifndef HEAPSIFT_CLI_NAMES_EMBEDDED_SYMBOLS_H_
#define HEAPSIFT_CLI_NAMES_EMBEDDED_SYMBOLS_H_

#include <libelf.h>

#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// Returns whether `elf` has one.
bool NameFromEmbeddedSymbols(Elf* elf, const Snapshot::Module& module,
                             FrameNames& names);

// Null if there is no section of that name.
Elf_Scn* FindSection(Elf* elf, const char* name);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_NAMES_EMBEDDED_SYMBOLS_H_

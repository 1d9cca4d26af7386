// Adds files, lines and inlined calls to frames.

#ifndef HEAPSIFT_CLI_SYMBOLS_DWARF_LINES_H_
#define HEAPSIFT_CLI_SYMBOLS_DWARF_LINES_H_

#include <elfutils/libdw.h>

#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// A function that already has a name keeps it, so that these profiles compare
// with those that a process writes itself. Visits each unit at most once.
void AddDwarfLines(Dwarf* dwarf, const Snapshot::Module& module,
                   FrameNames& names);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_DWARF_LINES_H_

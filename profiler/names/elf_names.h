// Names frames from ELF symbol tables, with no heap.

#ifndef HEAPSIFT_PROFILER_NAMES_ELF_NAMES_H_
#define HEAPSIFT_PROFILER_NAMES_ELF_NAMES_H_

#include <string_view>

#include "base/file.h"
#include "profiler/names/elf_file.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Opens `path` only if it is the very file that `module` was loaded from, or
// its debug file: the build id must match, or else the inode, size and time.
File OpenIfSameBuild(const char* path, const Snapshot::Module& module);

// Where a distribution installs the debug file for `build_id`.
void AppendDebugFilePath(std::string_view build_id, Text& path);

// Names the frames of `module` that a symbol's size covers.
void NameFromElf(const ElfFile& elf, const Snapshot::Module& module,
                 FrameNames& names);

// The same. Returns whether the file had a full symbol table.
bool NameFromFile(const File& file, const Snapshot::Module& module,
                  FrameNames& names);

// The same from its exported names, which outlast its file. `memory` is a
// process's /proc/PID/mem.
void NameFromMemory(const File& memory, const Snapshot::Module& module,
                    FrameNames& names);

// Names the frames of this process.
void NameOwnFrames(const Snapshot& snapshot, FrameNames& names);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_NAMES_ELF_NAMES_H_

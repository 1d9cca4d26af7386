#include "profiler/process/confinement.h"

#include <fcntl.h>

#include <atomic>
#include <cerrno>

#include "base/needed_calls.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit std::atomic<bool> changed_root = false;

}  // namespace

void NoteNewRoot() { changed_root.store(true); }

bool HasChangedRoot() { return changed_root.load(); }

bool MayTouchFilesUnasked() {
  if (HostHasFilter()) return false;
  // No permission is needed for this, so only a filter refuses it.
  const int error = File::Open("/", O_PATH).error();
  if (error == 0 || error == EMFILE || error == ENFILE || error == ENOMEM) {
    return true;
  }
  AssumeUnknownFilter();
  return false;
}

bool MayWriteFiles() { return AllowsWritingFiles(Judge); }

bool FiltersAllowProfiling() { return AllowsProfiling(Judge); }

Directory DirectoryToWriteIn(std::string_view path, size_t never_made) {
  return {path, HasChangedRoot() ? path.size() : never_made};
}

}  // namespace heapsift

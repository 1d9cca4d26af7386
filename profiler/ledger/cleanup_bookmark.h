// How far a user's processes have got in cleaning up a crowded directory.

#ifndef HEAPSIFT_PROFILER_LEDGER_CLEANUP_BOOKMARK_H_
#define HEAPSIFT_PROFILER_LEDGER_CLEANUP_BOOKMARK_H_

#include <sys/types.h>

#include <cstdint>

#include "base/file.h"
#include "profiler/ledger/dead_ledgers.h"

namespace heapsift {

// Only a hint of where to look. Processes overwrite it with no lock, so it may
// be stale, torn or anything else, at the cost of some repeated work.
struct Bookmark {
  int64_t position;  // In the directory.
  KeptNames kept;    // The rivals of whatever is found there.
};

class BookmarkFile {
 public:
  BookmarkFile(const char* directory, uid_t user);

  bool exists() const { return exists_; }
  // All zeros if there is none. Each name ends in a NUL.
  Bookmark Read() const;
  // False if the name is another user's, or there is no space.
  bool Write(const Bookmark& bookmark);
  void Remove() const;

 private:
  Path path_;
  File file_;  // Open only if it is fit to be written.
  bool exists_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_CLEANUP_BOOKMARK_H_

#include "profiler/ledger/cleanup_bookmark.h"

#include <fcntl.h>

#include <cerrno>

#include "base/system.h"

namespace heapsift {

BookmarkFile::BookmarkFile(const char* directory, uid_t user)
    : path_(directory, "/.heapsift-cleanup.", user),
      file_(File::Open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK)),
      exists_(file_.error() != ENOENT) {
  // Anyone can guess the name, and put there a hard link to a file of ours.
  struct stat status {};
  if (!file_.Stat(status) || !S_ISREG(status.st_mode) ||
      status.st_uid != user || status.st_nlink != 1) {
    file_.Close();
  }
}

Bookmark BookmarkFile::Read() const {
  Bookmark bookmark{};
  if (!file_.Read(0, &bookmark, sizeof bookmark)) return {};
  for (LedgerName& name : bookmark.kept) name.back() = '\0';
  return bookmark;
}

bool BookmarkFile::Write(const Bookmark& bookmark) {
  if (!file_.ok()) {
    Remove();
    file_ = File::CreateNew(path_.c_str(), 0600);
    // Another process has just made it, and its bookmark is as good.
    if (file_.error() == EEXIST && !exists_) return true;
    if (!file_.ok()) return false;
    Syscall(SYS_fchmod, file_.fd(), 0600);  // Whatever the umask.
  }
  // In place, which needs no more space, and leaves nothing behind at a kill.
  return WriteAll(file_.fd(), {reinterpret_cast<const char*>(&bookmark),
                               sizeof bookmark}) == 0;
}

void BookmarkFile::Remove() const {
  if (exists_) RemoveFile(path_.c_str());
}

}  // namespace heapsift

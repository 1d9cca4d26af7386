#ifndef HEAPSIFT_BASE_LOG_H_
#define HEAPSIFT_BASE_LOG_H_

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace heapsift {

// Writes one line to stderr. It needs about 5 KiB of stack, so a hook calls it
// through RunOnPrivateStack.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] void Log(const Pieces&... pieces) {
  WriteAll(STDERR_FILENO,
           TextBuffer<4608>("heapsift: ", pieces..., "\n").view());
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_LOG_H_

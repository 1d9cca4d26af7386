#ifndef HEAPSIFT_BASE_LOG_H_
#define HEAPSIFT_BASE_LOG_H_

#include <string_view>

#include "base/text.h"

namespace heapsift {

// Notes what stderr is now. A daemon may close it and get the same number for
// its data, which a message must not corrupt.
void RememberStderr();

// Drops `text` rather than harm or hang the host.
void WriteToStderr(std::string_view text);

// Writes one line to stderr. It needs about 5 KiB of stack, so a hook calls it
// through RunOnPrivateStack.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] void Log(const Pieces&... pieces) {
  WriteToStderr(TextBuffer<4608>("heapsift: ", pieces..., "\n").view());
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_LOG_H_

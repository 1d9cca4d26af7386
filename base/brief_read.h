// Reads a file of the kernel's while the host's other threads go on using the
// table of descriptors.
//
// One of them may close a descriptor that it does not own, or dup2 onto it, and
// the number is then the host's. Our reads cannot hurt it, since pread moves no
// offset and refuses pipes and sockets. Our close could. So we open with flags
// that no program has a use for, and close only what still has them.

#ifndef HEAPSIFT_BASE_BRIEF_READ_H_
#define HEAPSIFT_BASE_BRIEF_READ_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace heapsift {

// Visits lines until `visit` returns false. One that is longer than `buffer`
// comes in pieces. Returns 0 or an errno value, which is EBADF if the
// descriptor was taken away: the lines may then have been another file's.
// It needs little stack. Block signals around it, or a handler that jumps away
// would leave the descriptor open.
int ReadLinesBriefly(const char* path, absl::Span<char> buffer,
                     absl::FunctionRef<bool(std::string_view)> visit);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_BRIEF_READ_H_

// What `heapsift run --allocator` preloads.

#ifndef HEAPSIFT_CLI_LAUNCH_ALLOCATOR_H_
#define HEAPSIFT_CLI_LAUNCH_ALLOCATOR_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "cli/launch/executable.h"
#include "cli/system/programs.h"

namespace heapsift::cli {

enum class Allocator { kSystem, kTcmalloc, kJemalloc };

absl::StatusOr<Allocator> ParseAllocator(std::string_view name);

// The file name of our library for `allocator`.
const char* LibraryName(Allocator allocator);

// `asked`, unless that is the default and `program` links the replacement.
// Preloading the shim as well would give it two profilers.
Allocator AllocatorFor(const Executable& program, Allocator asked);

// The variables that profile `program` on `allocator`. Fails if our library or
// the allocator itself is not installed.
absl::StatusOr<Variables> AllocatorVariables(Allocator allocator,
                                             const Executable& program);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_ALLOCATOR_H_

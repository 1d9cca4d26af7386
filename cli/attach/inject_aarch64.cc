#include "cli/attach/inject.h"

namespace heapsift::cli {

// A thread there may have SVE, SME and guarded-stack state to put back.
absl::StatusOr<Injected> Inject(const Injection& /*injection*/) {
  return absl::UnimplementedError(
      "heapsift cannot attach on arm64 (aarch64); restart the process with "
      "libheapsift.so in LD_PRELOAD");
}

}  // namespace heapsift::cli

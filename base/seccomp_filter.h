// Works out what a seccomp filter would do to a system call, without making it.

#ifndef HEAPSIFT_BASE_SECCOMP_FILTER_H_
#define HEAPSIFT_BASE_SECCOMP_FILTER_H_

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>

#include "absl/types/span.h"

namespace heapsift {

// From mildest to worst.
enum class Verdict : uint8_t {
  kAllowed,
  kRefused,  // It fails, is logged, or waits for a supervisor.
  kFatal,    // It kills, or raises SIGSYS.
};

// A program that the kernel would not accept, such as an empty one, is fatal.
Verdict RunFilter(absl::Span<const sock_filter> program,
                  const seccomp_data& call);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SECCOMP_FILTER_H_

// Selects the CPU-specific primitives.

#ifndef HEAPSIFT_BASE_ARCH_H_
#define HEAPSIFT_BASE_ARCH_H_

#if defined(__x86_64__)
#include "base/arch_x86_64.h"  // IWYU pragma: export
#elif defined(__aarch64__)
#include "base/arch_aarch64.h"  // IWYU pragma: export
#else
#error "heapsift supports only x86-64 and aarch64"
#endif

#endif  // HEAPSIFT_BASE_ARCH_H_

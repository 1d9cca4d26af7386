// Selects the CPU's register set.

#ifndef HEAPSIFT_UNWIND_REGISTERS_H_
#define HEAPSIFT_UNWIND_REGISTERS_H_

#if defined(__x86_64__)
#include "unwind/registers_x86_64.h"  // IWYU pragma: export
#elif defined(__aarch64__)
#include "unwind/registers_aarch64.h"  // IWYU pragma: export
#else
#error "heapsift supports only x86-64 and aarch64"
#endif

#endif  // HEAPSIFT_UNWIND_REGISTERS_H_

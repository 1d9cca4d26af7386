// Finds the stacks that libc has made for another process's threads.
//
// A pthread_t is the address of a descriptor near the top of the stack. In
// glibc and in musl, it holds the start and the size of the whole mapping side
// by side, which tells a real descriptor from whatever has taken its place.

#ifndef HEAPSIFT_CLI_LAYOUT_THREAD_STACKS_H_
#define HEAPSIFT_CLI_LAYOUT_THREAD_STACKS_H_

#include <cstddef>
#include <cstdint>

#include "cli/layout/pages.h"
#include "cli/model/ranges.h"
#include "cli/system/process_image.h"

namespace heapsift::cli {

inline constexpr uint64_t kLongestDescriptor = 2560;

// Both give an empty range if there is no such stack.
Range StackOfThread(const ProcessImage& image, HostWords& words,
                    uint64_t thread);
// For a thread that was not recorded, or a stack that libc keeps for reuse.
Range StackInArea(const ProcessImage& image, HostWords& words, size_t area);

// False also if it cannot be told.
bool HasEndedUnjoined(HostWords& words, uint64_t thread, bool on_musl);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_THREAD_STACKS_H_

// What the test program of `check` allocates.

#ifndef HEAPSIFT_CLI_TEST_PROGRAM_STACKS_H_
#define HEAPSIFT_CLI_TEST_PROGRAM_STACKS_H_

#include <cstdint>

namespace heapsift::cli {

inline constexpr int kCallers = 12;
// Each stack is known by the size of its block, so a stripped program will do.
inline constexpr int64_t kFramePointerBytes = 100'003;
inline constexpr int64_t kTableBytes = 100'019;

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_TEST_PROGRAM_STACKS_H_

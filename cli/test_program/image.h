// The test program's file, which the build embeds in the command.

#ifndef HEAPSIFT_CLI_TEST_PROGRAM_IMAGE_H_
#define HEAPSIFT_CLI_TEST_PROGRAM_IMAGE_H_

#include <span>

namespace heapsift::cli {

extern const std::span<const unsigned char> kTestProgramImage;

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_TEST_PROGRAM_IMAGE_H_

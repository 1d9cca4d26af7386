// Tells from a program's file whether a preloaded library can profile it.

#ifndef HEAPSIFT_CLI_LAUNCH_EXECUTABLE_H_
#define HEAPSIFT_CLI_LAUNCH_EXECUTABLE_H_

#include <string>

namespace heapsift::cli {

enum class Obstacle {
  kNone,  // None was found, which includes a file that cannot be read.
  kStatic,
  kOtherArchitecture,
  kMissingLoader,
  kMissingInterpreter,
  kSetuid,
  kSetgid,
  kCapabilities,
  kOwnMalloc,
  kSanitizer,  // One in the executable, with its own malloc.
};

struct Executable {
  std::string path;  // For a script, that of its interpreter.
  Obstacle obstacle = Obstacle::kNone;
  // The dynamic loader that the file names, if it is for our CPU.
  std::string loader = {};
  bool uses_dlmopen = false;
};

// Inspects the program that `command` starts for the current user, following
// PATH and #! lines. Nothing is run.
Executable InspectCommand(const std::string& command);

// Says what is in the way and what to do about it; empty for kNone.
std::string DescribeObstacle(const Executable& executable);

std::string DescribeDlmopen(const Executable& executable);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_EXECUTABLE_H_

#ifndef HEAPSIFT_BENCHMARKS_DEPENDENCY_H_
#define HEAPSIFT_BENCHMARKS_DEPENDENCY_H_

#include <filesystem>
#include <string>

#include "tests/harness/files.h"

namespace heapsift {

// The path of a `data` dependency. Works from any directory, with or without
// `bazel run`.
inline std::string Dependency(const std::string& path) {
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  return test::Runfile(self + ".runfiles/heapsift/" + path);
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_DEPENDENCY_H_

#ifndef HEAPSIFT_CLI_VERSION_H_
#define HEAPSIFT_CLI_VERSION_H_

namespace heapsift::cli {

// The packages take theirs from `heapsift --version`.
inline constexpr char kVersion[] = "0.3.0";

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_VERSION_H_

// Tells the blocks that the C and C++ libraries keep for themselves until exit,
// such as the buffer of stdout, from those that they hand to the program.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_KEPT_BLOCKS_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_KEPT_BLOCKS_H_

#include <span>
#include <string>

namespace heapsift::cli {

struct NamedFrame {
  std::string function;  // Demangled; empty if unknown.
  std::string module;    // Without its directory.
};

// `stack` runs from the leaf, and has no inlined calls.
bool IsKeptByRuntime(std::span<const NamedFrame* const> stack);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_KEPT_BLOCKS_H_

// Steps from a frame to its caller by a module's unwind tables, with every
// register that the callee has saved.

#ifndef HEAPSIFT_CLI_SYMBOLS_CALLERS_H_
#define HEAPSIFT_CLI_SYMBOLS_CALLERS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "cli/symbols/module_files.h"
#include "unwind/registers.h"

namespace heapsift::cli {

// Empty if the tables have no plain rule for it, or a word cannot be read.
std::optional<Registers> CallerOf(
    const Registers& callee, ModuleFiles& files, uint64_t bias,
    absl::FunctionRef<std::optional<uint64_t>(uint64_t)> read_word);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_CALLERS_H_

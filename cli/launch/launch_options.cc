#include "cli/launch/launch_options.h"

#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "base/parse.h"
#include "cli/exit_status.h"

namespace heapsift::cli {

absl::StatusOr<Options> ResolveOptions(const LaunchOptions& launch) {
  Options options;
  // The library itself reports a bad variable, and carries on.
  for (const VariableFlag& flag : kVariableFlags) {
    if (const char* value = std::getenv(flag.variable)) {
      SetOption(options, flag.variable, value);
    }
  }
  for (const auto& [flag, value] : launch.settings) {
    const char* accepted = TrimValue(value).empty()
                               ? "a value"
                               : SetOption(options, flag->variable, value);
    if (accepted == nullptr) continue;
    return BadValue(absl::StrReplaceAll(flag->names, {{",", "/"}}), value,
                    accepted);
  }
  return options;
}

}  // namespace heapsift::cli

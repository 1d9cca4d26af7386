#include "cli/launch/launch_options.h"

#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "base/parse.h"
#include "cli/exit_status.h"

namespace heapsift::cli {

absl::StatusOr<Options> ResolveOptions(const LaunchOptions& launch) {
  Options options;
  // The library itself reports a bad variable, and carries on.
  const auto read = [&](const char* name) {
    if (const char* value = std::getenv(name)) SetOption(options, name, value);
  };
  read("TCMALLOC_SAMPLE_PARAMETER");
  for (const VariableFlag& flag : kVariableFlags) read(flag.variable);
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

#include "cli/gate/gate_options.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/method.h"
#include "base/options.h"
#include "base/parse.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Null if a gate can work with these options.
const char* Objection(const Gate& gate, const Options& options) {
  if (options.sample_bytes == 0U) return "samples (--sample-bytes above 0)";
  if (options.method == Method::kNone &&
      (gate.limit(GateKind::kLeak) || gate.limit(GateKind::kInUse)))
    return "stacks (--method), to know the loader's blocks";
  return nullptr;
}

}  // namespace

absl::StatusOr<Gate> Gate::From(const GateOptions& options) {
  Gate gate;
  const std::array<std::pair<const char*, std::optional<std::string>>,
                   kGateKinds>
      flags = {{{"--fail-on-leak", options.fail_on_leak},
                {"--fail-on-in-use", options.fail_on_in_use},
                {"--fail-on-peak", options.fail_on_peak}}};
  for (size_t kind = 0; kind < kGateKinds; ++kind) {
    const auto& [flag, text] = flags[kind];
    if (text) gate.limits[kind] = ParseSize(*text);
    if (text && !gate.limits[kind])
      return BadValue(flag, *text, "a size such as 0, 64K or 200M");
  }
  if (!options.suppressions) return gate;
  if (!gate.is_set()) {
    return absl::InvalidArgumentError(
        "--suppressions needs --fail-on-leak, --fail-on-in-use or "
        "--fail-on-peak");
  }
  absl::StatusOr<Suppressions> suppressions =
      Suppressions::Read(*options.suppressions);
  if (!suppressions.ok()) return suppressions.status();
  gate.suppressions = *std::move(suppressions);
  return gate;
}

absl::StatusOr<ResolvedOptions> ResolveFor(const Gate& gate,
                                           const LaunchOptions& options) {
  absl::StatusOr<ResolvedOptions> resolved =
      ResolveOptions(options, BadVariables::kIgnore);
  if (!resolved.ok() || !gate.is_set()) return resolved;
  Options& library = resolved->library;
  if (const char* needed = Objection(gate, library)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a limit on memory needs ", needed,
                     "; a flag or a HEAPSIFT_ variable says otherwise"));
  }
  // It judges by ledgers, so they lie beside the profiles until the run ends.
  if (std::exchange(library.ledger_off, false)) {
    library.ledger_directory = library.output;
    resolved->flag_variables["HEAPSIFT_LEDGER_DIR"] = library.output.text;
  }
  // GLib does this by itself under valgrind. Its pools would hide what is lost.
  if (gate.limit(GateKind::kLeak) && std::getenv("G_SLICE") == nullptr)
    resolved->flag_variables["G_SLICE"] = "always-malloc";
  if (!library.sample_bytes) {
    library.sample_bytes = 1;
    resolved->flag_variables["HEAPSIFT_SAMPLE_BYTES"] = "1";
  }
  return resolved;
}

}  // namespace heapsift::cli

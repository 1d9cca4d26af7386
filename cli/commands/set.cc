#include "cli/commands/set.h"

#include "absl/strings/str_format.h"
#include "base/options.h"
#include "cli/exit_status.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/ledgers/targets.h"
#include "cli/text.h"

namespace heapsift::cli {

int Set(const SetOptions& options) {
  Options parsed;
  const char* expected =
      SetOption(parsed, "HEAPSIFT_SAMPLE_BYTES", options.sample_bytes);
  if (!parsed.sample_bytes) {
    return Fail(BadValue("--sample-bytes", options.sample_bytes,
                         expected != nullptr ? expected : "a size"),
                kUsageError);
  }
  const uint64_t interval = *parsed.sample_bytes;
  const absl::StatusOr<ResolvedName> target =
      ResolveName(options.target, options.ledger_dir, /*tree=*/false);
  const absl::StatusOr<LedgerFile> ledger =
      target.ok() ? OpenLedger(target->target, options.ledger_dir)
                  : target.status();
  if (!ledger.ok()) return Fail(ledger.status());
  if (const absl::Status status = ledger->SetInterval(interval); !status.ok()) {
    return Fail(status);
  }
  absl::PrintF(
      "asked %s (pid %d) to %s; each thread follows within 16 MiB of "
      "allocation\n",
      ledger->program(), ledger->pid(),
      interval == 0
          ? "pause sampling"
          : "sample every " + FormatBytes(static_cast<double>(interval)));
  return 0;
}

}  // namespace heapsift::cli

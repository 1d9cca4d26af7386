#include "cli/commands/why/why.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/analysis/explanation.h"
#include "cli/commands/why/layout.h"
#include "cli/exit_status.h"
#include "cli/json/json.h"
#include "cli/service/progress.h"

namespace heapsift::cli {
namespace {

constexpr size_t kSitesInJson = 200;

Page PageOfOutput() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
    return {};
  // The prompt takes a row.
  return {.width = std::clamp<size_t>(size.ws_col, 60, 140),
          .height = std::clamp<size_t>(size.ws_row, 24, 40) - 1,
          .wraps = true};
}

}  // namespace

int Why(const WhyOptions& options) {
  const absl::StatusOr<Service> service =
      Service::Open(options, /*needs_ledger=*/false);
  if (!service.ok()) return Fail(service.status());
  NameCache names(NamingFor(options));
  absl::StatusOr<Reading> reading = service->ReadInFull(names);
  ShowProgress("");
  if (!reading.ok()) return Fail(reading.status());
  reading->shows_peak = EndedFarBelowPeak(*reading);
  const Explanation explanation(*reading);
  const std::string target = AsArguments(options);
  const absl::Status status = PrintResult(
      options.json ? ExplanationAsJson(explanation, target, kSitesInJson)
                   : LayOut(explanation, target, PageOfOutput()));
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli

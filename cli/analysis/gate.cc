#include "cli/analysis/gate.h"

#include "cli/analysis/explanation.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostCulprits = 10;

// Returns their bytes.
double AddCulprits(const Capture& capture, const GateRule::Measure& measure,
                   bool is_indirect, Violation& violation) {
  const Explanation counted(capture, {.measure = measure});
  for (const Finding& finding : counted.findings) {
    if (finding.requested == 0) continue;
    if (violation.sites.size() == kMostCulprits) {
      ++violation.more_sites;
      continue;
    }
    violation.sites.push_back({finding.requested, finding.count, is_indirect});
    for (const Call* call : counted.CallsOf(finding)) {
      violation.sites.back().stack.push_back(
          {std::string(call->function), std::string(call->file),
           std::string(call->module), call->line});
    }
  }
  return counted.RequestedIn(kMallocInUse);
}

}  // namespace

std::optional<Violation> ApplyRule(const Capture& capture,
                                   const GateRule& rule) {
  Violation violation = {.kind = rule.kind,
                         .program = capture.root().program,
                         .pid = capture.root().pid,
                         .limit = rule.limit};
  violation.bytes =
      AddCulprits(capture, rule.direct, /*is_indirect=*/false, violation);
  if (rule.indirect) {
    violation.indirect_bytes =
        AddCulprits(capture, rule.indirect, /*is_indirect=*/true, violation);
  }
  violation.bytes += violation.indirect_bytes;
  if (violation.bytes <= static_cast<double>(rule.limit)) return std::nullopt;
  return violation;
}

}  // namespace heapsift::cli

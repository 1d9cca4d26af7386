#include "cli/analysis/ruby.h"

#include <algorithm>

#include "runtimes/ruby/layout.h"

namespace heapsift::cli {
namespace {

bool IsRubys(const Call* call) { return call->runtime == Runtime::kRuby; }

bool LacksRubyLine(const Stacks& stacks, const Row& row) {
  if (!row.is_malloc() || !AreFramesRead(row.process->header.StateOf(kRubyId)))
    return false;
  const Calls calls = stacks.CallsOf(row.site->stack);
  return std::ranges::any_of(calls, IsRubys) &&
         std::ranges::none_of(calls, &Call::is_script);
}

}  // namespace

bool IsOfRubyPages(const Explanation& explanation, const Finding& finding) {
  const auto row =
      std::ranges::find(finding.rows, finding.stack,
                        [](const Row& one) { return one.site->stack; });
  if (finding.kind != SiteKind::kMapping || row == finding.rows.end())
    return false;
  const Amount& mapped = row->site->allocated;
  return mapped.objects > 0 &&
         IsMappingOfRubyPage(mapped.bytes / mapped.objects) &&
         IsRubys(explanation.CallsOf(finding).front());
}

void NoteRuby(const Explanation& explanation, Facts& facts) {
  double whole = 0;
  double in_pages = 0;
  double without_line = 0;
  bool pages_grow = false;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind == SiteKind::kThread) continue;
    whole += finding.cost();
    if (finding.lead.call().is_script()) {
      if (!IsOfRubyPages(explanation, finding)) continue;
      in_pages += finding.cost();
      pages_grow |= finding.is_growing();
      continue;
    }
    for (const Row& row : finding.rows) {
      if (LacksRubyLine(explanation.capture.stacks, row))
        without_line += static_cast<double>(row.held.bytes);
    }
  }
  if (without_line > kNotableShare * whole)
    facts.push_back({FactId::kRubyLinesUnread, {{"size", without_line}}});
  if (pages_grow || in_pages > kNotableShare * whole)
    facts.push_back({FactId::kRubyPages});
}

}  // namespace heapsift::cli

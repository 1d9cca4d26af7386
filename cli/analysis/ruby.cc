#include "cli/analysis/ruby.h"

#include <algorithm>

#include "runtimes/ruby/layout.h"

namespace heapsift::cli {
namespace {

bool IsRubys(const Call* call) { return call->runtime == Runtime::kRuby; }

}  // namespace

RubyMapping RubyMappingOf(const Stacks& stacks, const Row& row) {
  if (row.site->kind != SiteKind::kMapping ||
      !IsRubys(stacks.CallsOf(row.site->stack).front()))
    return RubyMapping::kNone;
  const Amount& mapped = row.site->allocated;
  return mapped.objects > 0 &&
                 IsMappingOfRubyPage(mapped.bytes / mapped.objects)
             ? RubyMapping::kPages
             : RubyMapping::kReserve;
}

bool LacksRubyLine(const Stacks& stacks, const Row& row) {
  if (!row.is_malloc() || !AreFramesRead(row.process->header.StateOf(kRubyId)))
    return false;
  const Calls calls = stacks.CallsOf(row.site->stack);
  return std::ranges::any_of(calls, IsRubys) &&
         std::ranges::none_of(calls, &Call::is_script);
}

}  // namespace heapsift::cli

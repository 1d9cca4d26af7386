#include "cli/analysis/ruby.h"

#include <algorithm>
#include <cstdint>

#include "runtimes/ruby/layout.h"

namespace heapsift::cli {
namespace {

bool IsRubys(const Call* call) { return call->runtime == Runtime::kRuby; }

int64_t SizeOfEach(const Amount& amount) {
  return amount.objects > 0 ? amount.bytes / amount.objects : 0;
}

bool ArePages(const Site& site) {
  const int64_t mapped = SizeOfEach(site.allocated);
  return IsMappingOfRubyPage(mapped) && SizeOfEach(site.live) < mapped;
}

}  // namespace

RubyMemory RubyMemoryOf(const Stacks& stacks, const Row& row) {
  constexpr int64_t kTransientHeap = 32 << 20;
  if (row.site->kind == SiteKind::kThread) return RubyMemory::kNone;
  const Calls calls = stacks.CallsOf(row.site->stack);
  if (std::ranges::none_of(calls, IsRubys)) return RubyMemory::kNone;
  const auto script = std::ranges::find_if(calls, &Call::is_script);
  const auto job = std::find_if(calls.begin(), script, [](const Call* call) {
    return call->interrupts_script;
  });
  const bool is_of_boot = IsRubys(calls.front()) &&
                          std::ranges::any_of(calls, [](const Call* call) {
                            return call->function == "ruby_setup";
                          });
  if (!row.is_malloc()) {
    if (!IsRubys(calls.front())) return RubyMemory::kNone;
    if (ArePages(*row.site)) return RubyMemory::kPages;
    return is_of_boot ? RubyMemory::kReserve : RubyMemory::kNone;
  }
  if (job != script && std::all_of(calls.begin(), job, IsRubys))
    return RubyMemory::kEvacuated;
  if (is_of_boot && SizeOfEach(row.site->allocated) == kTransientHeap)
    return RubyMemory::kReserve;
  return script == calls.end() &&
                 AreFramesRead(row.process->header.StateOf(kRubyId))
             ? RubyMemory::kUnread
             : RubyMemory::kNone;
}

}  // namespace heapsift::cli

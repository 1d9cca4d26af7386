#include "cli/json/json.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/system.h"
#include "cli/analysis/advice.h"
#include "cli/analysis/answer.h"
#include "cli/analysis/growth_text.h"
#include "cli/json/values.h"

namespace heapsift::cli {
namespace {

void AddMemory(const Reading& reading, Json& json) {
  const bool known = reading.accounts.has_value();
  const Accounts accounts = reading.accounts.value_or(Accounts());
  Json memory;
  int64_t sum = 0;
  for (size_t part = 0; part < kPartCount; ++part) {
    memory[kPartNames[part].key] = If(known, Whole(accounts.parts[part]));
    sum += Whole(accounts.parts[part]);
  }
  json["rss"] = known ? Json(sum) : WholeOrNull(reading.resident_bytes);
  json["memory"] = std::move(memory);
  json["malloc_in_use_error"] =
      If(known, Whole(2 * std::sqrt(accounts.in_use_variance)));
  json["arenas"] = If(accounts.arenas != 0, accounts.arenas);
  json["trimmable"] = If(accounts.arenas != 0, Whole(accounts.trimmable));
  json["unjoined_threads"] = If(known, accounts.unjoined_threads);
  json["swap"] = If(known, reading.swapped_bytes);
  json["huge_pages"] = If(known, reading.huge_page_bytes);
  json["hugetlb"] = If(known, reading.hugetlb_bytes);
  json["cgroup"] = nullptr;
  if (const std::optional<CgroupUse>& cgroup = reading.cgroup) {
    json["cgroup"] = {
        {"path", cgroup->path},
        {"usage", cgroup->usage},
        {"limit", If(cgroup->limit.has_value(), cgroup->limit.value_or(0))},
        {"page_cache", cgroup->reclaimable},
        {"shared", cgroup->shared_memory},
        {"oom_kills", cgroup->oom_kills}};
  }
}

}  // namespace

Json ExplanationJson(const Explanation& explanation, const std::string& target,
                     size_t most_sites) {
  const Reading& reading = explanation.reading;
  Json json = {
      {"answer", StateAnswer(explanation)},
      {"program", reading.program},
      {"pid", reading.pid},
      {"processes", reading.processes},
      {"live", reading.live},
      {"ended_by", If(!reading.live, reading.ended_by)},
      {"allocator",
       If(reading.snapshot.header.host.allocator != AllocatorKind::kOther,
          AllocatorName(reading))},
      {"malloc_requested", Whole(explanation.RequestedIn(kMallocInUse))}};
  const HeapTotals& totals = reading.snapshot.header.totals;
  json["at_peak"] = reading.shows_peak;
  json["growth"] = StateGrowth(explanation);
  json["age_seconds"] = If(!reading.is_profile, Tenths(SecondsLived(reading)));
  json["peak"] =
      If(reading.processes == 1 && totals.peak_bytes != 0, totals.peak_bytes);
  json["peak_after_seconds"] =
      If(reading.processes == 1 && totals.peak_monotonic_nanos != 0,
         Tenths(SecondsAfterStart(reading, totals.peak_monotonic_nanos)));
  json["seconds_to_limit"] = WholeOrNull(explanation.SecondsToLimit());
  AddMemory(reading, json);
  json["labels"] = LabelsJson(explanation.labels.DivideHeap());
  json["notes"] = StateFacts(explanation);
  json["advice"] = Advise(explanation, target);
  Json& sites = json["sites"] = Json::array();
  for (const Finding& finding : explanation.findings) {
    if (finding.requested > 0 &&
        (sites.size() < most_sites || finding.is_growing()))
      sites.push_back(SiteJson(explanation, finding));
  }
  return json;
}

std::string ExplanationAsJson(const Explanation& explanation,
                              const std::string& target, size_t most_sites) {
  return Print(ExplanationJson(explanation, target, most_sites));
}

std::string ProcessesAsJson(const std::vector<ListedProcess>& processes) {
  Json list = Json::array();
  for (const ListedProcess& process : processes) {
    const bool has_ledger = process.header.has_value();
    const LedgerHeader header = process.header.value_or(LedgerHeader());
    list.push_back(
        {{"pid", process.pid},
         {"parent_pid", If(process.parent_pid != 0, process.parent_pid)},
         {"program", process.program},
         {"live", process.live},
         {"ended_by", If(!process.live, EndedBy(process))},
         {"started", process.start_nanos / kNanosPerSecond},
         {"heap", If(has_ledger, header.totals.live_bytes)},
         {"peak", If(has_ledger, header.totals.peak_bytes)},
         {"rss", If(process.resident_bytes != 0, process.resident_bytes)},
         {"sample_bytes", If(has_ledger, header.settings.interval)},
         {"ledger", If(has_ledger, process.path)}});
  }
  return Print(list);
}

}  // namespace heapsift::cli

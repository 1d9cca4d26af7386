#include "cli/render/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cli/analysis/advice.h"
#include "cli/analysis/holders.h"
#include "cli/analysis/runtimes.h"
#include "cli/render/answer.h"
#include "cli/render/facts.h"
#include "cli/render/holders.h"
#include "cli/render/phrases.h"

namespace heapsift::cli {
namespace {

const char* KeyOf(Verdict verdict) {
  constexpr std::array kVerdicts = {"unknown", "steady", "growing"};
  return kVerdicts.at(static_cast<size_t>(verdict));
}

// The rate of a steady one is 0, within its error.
Json TrendJson(const Trend& trend) {
  const bool is_known = trend.verdict != Verdict::kUnknown;
  const double rate = trend.is_growing() ? trend.bytes_per_second : 0;
  return {{"verdict", KeyOf(trend.verdict)},
          {"bytes_per_second", If(is_known, Tenths(rate))},
          {"bytes_per_second_error",
           If(is_known,
              Tenths(trend.error + std::abs(trend.bytes_per_second - rate)))}};
}

// Of a live process, these are the present figures.
void AddKernels(const Explanation& explanation, Json& json) {
  const Capture& capture = explanation.capture;
  const Process& root = capture.root();
  const v2::Kernel& kernel = root.header.kernel;
  json["trends"] = {{"rss", TrendJson(explanation.growth.rss)},
                    {"heap", TrendJson(explanation.growth.heap)}};
  const uint64_t limit = LimitOf(capture);
  const std::optional<double> rss = explanation.LastSeenRss();
  json["last_seen"] = {{"rss", WholeOrNull(rss)},
                       {"limit", If(limit != 0, limit)}};
  const bool is_alone = capture.processes.size() == 1;
  json["peak_rss"] =
      WholeOrNull(is_alone ? explanation.PeakRss() : std::nullopt);
  json["rss_at_peak"] = If(is_alone && kernel.resident_at_heap_peak != 0,
                           kernel.resident_at_heap_peak);
  json["oom_kill"] = !root.oom_kill ? Json()
                     : root.oom_kill->witness == OomKill::kKernelLog
                         ? Json("kernel_log")
                         : Json("cgroup");
}

Json LabelsJson(const LabelShares& bytes) {
  Json json = Json::object();
  for (const auto& [key, by_value] : bytes) {
    for (const auto& [value, live] : by_value) json[key][value] = Whole(live);
  }
  return json;
}

Json NumberOrNull(std::optional<double> value) {
  return value ? Json(*value) : Json();
}

Json LifetimesJson(const Churn& churn) {
  Json lifetimes = Json::array();
  const auto add = [&](const char* end, double blocks,
                       const LifetimeRange& range) {
    if (Whole(blocks) == 0) return;
    lifetimes.push_back({{"end", end},
                         {"from_seconds", range.from},
                         {"to_seconds", NumberOrNull(range.to)},
                         {"blocks", Whole(blocks)}});
  };
  for (size_t i = 0; i < Lifetimes::kTemporary; ++i)
    add("freed", churn.lifetimes[i], RangeOf(i));
  add("in_use", churn.in_use, {});
  add("unseen", churn.Unseen(), {});
  return lifetimes;
}

void AddChurn(const Finding& finding, Json& site) {
  const Churn churn(finding.rows);
  const auto& [calls, bytes] = churn.traffic;
  // Another tool's profile may have neither.
  site["calls"] = If(calls.value != 0, Whole(calls.value));
  site["calls_error"] =
      If(calls.value != 0,
         Whole(finding.kind == SiteKind::kMalloc ? ErrorOf(calls) : 0));
  site["allocated_bytes"] = If(bytes.value != 0, Whole(bytes.value));
  const bool has_blocks = finding.kind == SiteKind::kMalloc && calls.value != 0;
  const std::optional<Estimate> share =
      has_blocks ? churn.TemporaryShare() : std::nullopt;
  site["temporary_share"] = share ? Json(share->value) : Json();
  site["temporary_share_error"] = share ? Json(ErrorOf(*share)) : Json();
  site["median_lifetime_seconds"] = NumberOrNull(churn.MedianSeconds());
  site["lifetimes"] = If(has_blocks, LifetimesJson(churn));
}

void AddMemory(const Capture& capture, Json& json) {
  const bool known = capture.accounts.has_value();
  const Accounts accounts = capture.accounts.value_or(Accounts());
  Json memory;
  int64_t sum = 0;
  for (size_t part = 0; part < kPartCount; ++part) {
    memory[kPartNames[part].key] = If(known, Whole(accounts.parts[part]));
    sum += Whole(accounts.parts[part]);
  }
  json["rss"] = known ? Json(sum) : WholeOrNull(capture.ResidentBytes());
  json["memory"] = std::move(memory);
  json["malloc_in_use_error"] =
      If(known, Whole(2 * std::sqrt(accounts.in_use_variance)));
  json["arenas"] = If(accounts.arenas != 0, accounts.arenas);
  json["trimmable"] = If(accounts.arenas != 0, Whole(accounts.free.trimmable));
  json["unjoined_threads"] = If(known, accounts.unjoined_threads);
  json["swap"] = If(known, Whole(accounts.swapped));
  json["huge_pages"] = If(known, Whole(accounts.in_huge_pages));
  json["hugetlb"] = If(known, Whole(accounts.in_hugetlb));
  json["cgroup"] = nullptr;
  if (const std::optional<CgroupUse>& cgroup = capture.cgroup) {
    json["cgroup"] = {
        {"path", cgroup->path},
        {"usage", cgroup->usage},
        {"limit", If(cgroup->limit.has_value(), cgroup->limit.value_or(0))},
        {"page_cache", cgroup->reclaimable},
        {"shared", cgroup->shared_memory},
        {"oom_kills", cgroup->oom_kills}};
  }
}

// Null if there are none.
Json HoldersJson(const HolderShares& shares) {
  Json holders;
  for (const HolderShare& share : shares) {
    const Holder& holder = share.holder;
    holders.push_back(
        {{"state", KeyOf(holder.state)},
         {"bytes", Whole(share.bytes)},
         {"path", If(holder.root != Holder::kNoRoot, PathOf(holder))},
         {"type", If(!holder.type.empty(), holder.type)},
         {"cycle", If(!holder.cycle.empty(), holder.cycle)},
         {"doubt", If(holder.doubt != Holder::kNoDoubt, KeyOf(holder.doubt))},
         {"samples", share.samples}});
  }
  return holders;
}

}  // namespace

std::string Print(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace) +
         "\n";
}

int64_t Whole(double value) {
  return std::llround(std::clamp(value, -0x1p62, 0x1p62));
}

double Tenths(double value) { return std::round(10 * value) / 10; }

Json WholeOrNull(std::optional<double> value) {
  return value ? Json(Whole(*value)) : Json();
}

Json If(bool known, Json value) { return known ? std::move(value) : Json(); }

Json FramesJson(const Calls& calls, size_t lead) {
  // No real stack comes near, and a profile can repeat a long name for free.
  constexpr size_t kMostText = 256 << 10;
  Json frames = Json::array();
  size_t text = 0;
  for (const Call* call : calls) {
    text += call->function.size() + call->file.size() + sizeof(Call);
    const bool is_shown = text < kMostText || frames.size() == lead;
    if (!is_shown && frames.size() > lead) break;
    frames.push_back({{"function", is_shown ? std::string(call->function) : ""},
                      {"file", is_shown ? std::string(call->file) : ""},
                      {"line", call->line}});
  }
  return frames;
}

Json SiteJson(const Explanation& explanation, const Finding& finding) {
  const Trend& trend = finding.trend;
  const bool is_known = trend.verdict != Verdict::kUnknown;
  constexpr std::array kKinds = {"malloc", "mmap", "thread"};
  const Capture& capture = explanation.capture;
  Json site = {
      {"kind", kKinds.at(static_cast<size_t>(finding.kind))},
      {"bytes", Whole(finding.bytes())},
      {"error", Whole(finding.error)},
      {"requested_bytes", Whole(finding.requested)},
      {"resident_bytes", WholeOrNull(finding.resident)},
      {"count", If(!capture.profile || capture.profile->has_counts,
                   Whole(finding.count))},
      {"samples", finding.samples},
      {"seconds_to_limit", WholeOrNull(explanation.SecondsToLimit(finding))},
      {"wanted_sample_bytes",
       If(finding.WantedInterval() != 0, finding.WantedInterval())}};
  site.update(TrendJson(trend));
  site["resident_bytes_per_second"] =
      If(finding.is_growing() && finding.resident,
         Tenths(finding.CostPerSecond()));
  site["growing_for_seconds"] =
      If(is_known, Tenths(finding.is_growing() ? trend.seconds : 0));
  if (finding.kind == SiteKind::kThread)
    site["unjoined"] =
        If(finding.resident.has_value(), finding.unjoined_threads);
  if (!finding.label.empty()) site["label"] = finding.label;
  site["labels"] =
      LabelsJson(DivideByLabels(capture, finding.rows, finding.kind));
  site["holders"] = HoldersJson(HoldersOf(finding));
  AddChurn(finding, site);
  site["lead"] = finding.lead.position;
  site["frames"] =
      FramesJson(explanation.CallsOf(finding), finding.lead.position);
  return site;
}

Json BusyLinesJson(const Explanation& explanation, const BusyLines& busy,
                   size_t most_lines) {
  const auto rate = [&](double count) {
    return busy.seconds ? Json(count / *busy.seconds) : Json();
  };
  Json sites = Json::array();
  for (const BusyLine& line : busy.lines) {
    if (sites.size() == most_lines) break;
    const auto& [calls, bytes] = line.counted;
    Json site = {{"calls_per_second", rate(calls.value)},
                 {"calls_per_second_error", rate(ErrorOf(calls))},
                 {"allocated_bytes_per_second", rate(bytes.value)},
                 {"allocated_bytes_per_second_error", rate(ErrorOf(bytes))},
                 {"counted_seconds", NumberOrNull(busy.seconds)}};
    site.update(SiteJson(explanation, line.finding));
    sites.push_back(std::move(site));
  }
  return sites;
}

Json ExplanationJson(const Explanation& explanation, const std::string& target,
                     size_t most_sites) {
  const Capture& capture = explanation.capture;
  const Process& root = capture.root();
  const Answer answer(explanation, target);
  const KnownAllocator* allocator = FindAllocator(ProcessOfAllocator(capture));
  const bool is_alone = capture.processes.size() == 1;
  const HeapTotals& totals = root.header.totals;
  Json json = {
      {"answer", answer.headline},
      {"program", root.program},
      {"pid", If(root.pid != 0, root.pid)},
      {"processes", capture.processes.size()},
      {"live", root.live},
      {"ended_by", If(!root.ended_by.empty(), root.ended_by)},
      {"allocator", allocator != nullptr ? Json(allocator->name) : Json()},
      {"malloc_requested", If(explanation.query.figure != Figure::kAllocated &&
                                  !capture.lacks_library,
                              Whole(explanation.RequestedIn(kMallocInUse)))},
      {"at_peak", explanation.shows_peak()},
      {"growth", answer.growth},
      {"age_seconds", If(!capture.profile && !capture.lacks_library,
                         Tenths(capture.SecondsLived()))},
      {"peak", If(is_alone && totals.peak_bytes != 0, totals.peak_bytes)},
      {"peak_after_seconds",
       If(is_alone && totals.peak_monotonic_nanos != 0,
          Tenths(capture.SecondsAfterStart(totals.peak_monotonic_nanos)))},
      {"seconds_to_limit", WholeOrNull(explanation.SecondsToLimit())}};
  AddMemory(capture, json);
  AddKernels(explanation, json);
  json["attached"] = capture.first_recorded().header.is_attached();
  json["before_attach"] = WholeOrNull(explanation.BytesBeforeAttach());
  json["holders"] = HoldersJson(HoldersOfHeap(capture));
  json["labels"] = LabelsJson(DivideByLabels(capture, explanation.rows));
  json["notes"] = answer.notes;
  json["advice"] = answer.advice;
  Json& facts = json["facts"] = Json::array();
  for (const auto& [id, text] : answer.facts)
    facts.push_back({{"id", NameOf(id)}, {"text", text}});
  Json& sites = json["sites"] = Json::array();
  for (const Finding& finding : explanation.findings) {
    if (finding.requested != 0 &&
        (sites.size() < most_sites || finding.is_growing()))
      sites.push_back(SiteJson(explanation, finding));
  }
  return json;
}

}  // namespace heapsift::cli

#include "cli/json/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace heapsift::cli {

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

Json LabelsJson(const LabelIndex::Bytes& bytes) {
  Json json = Json::object();
  for (const auto& [key, by_value] : bytes) {
    for (const auto& [value, live] : by_value) json[key][value] = Whole(live);
  }
  return json;
}

Json FrameJson(const Call& call) {
  return {
      {"function", call.function}, {"file", call.file}, {"line", call.line}};
}

Json SiteJson(const Explanation& explanation, const Finding& finding) {
  constexpr std::array kVerdicts = {"unknown", "steady", "growing"};
  const Trend& trend = finding.trend;
  const bool is_known = trend.verdict != Verdict::kUnknown;
  constexpr std::array kKinds = {"malloc", "mmap", "thread"};
  Json frames = Json::array();
  for (const Call* call : finding.calls) {
    frames.push_back(FrameJson(*call));
  }
  Json site = {
      {"kind", kKinds.at(static_cast<size_t>(finding.kind))},
      {"bytes", Whole(finding.bytes())},
      {"error", Whole(finding.error)},
      {"requested_bytes", Whole(finding.requested)},
      {"resident_bytes", WholeOrNull(finding.resident)},
      {"count", Whole(finding.count)},
      {"samples", finding.samples},
      {"verdict", kVerdicts.at(static_cast<size_t>(trend.verdict))},
      {"bytes_per_second", If(is_known, Tenths(trend.bytes_per_second))},
      {"bytes_per_second_error", If(finding.is_growing(), Tenths(trend.error))},
      {"growing_for_seconds", If(is_known, Tenths(trend.seconds))},
      {"seconds_to_limit", WholeOrNull(explanation.SecondsToLimit(finding))},
      {"wanted_sample_bytes",
       If(trend.wanted_interval != 0, trend.wanted_interval)}};
  if (finding.kind == SiteKind::kThread)
    site["unjoined"] =
        If(finding.resident.has_value(), finding.unjoined_threads);
  if (!finding.label.empty()) site["label"] = finding.label;
  site["labels"] = LabelsJson(explanation.labels.Divide(finding.sites));
  site["lead"] = LeadOf(finding.calls);
  site["frames"] = std::move(frames);
  return site;
}

}  // namespace heapsift::cli

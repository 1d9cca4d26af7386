#include "cli/model/query.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace heapsift::cli {
namespace {

const std::string kNoLabel = "[none]";

Amount HeldByOlder(const Row& row, int64_t born_by_nanos) {
  Weight sum = {};
  for (const Snapshot::Sample& sample : row.detail().samples) {
    if (sample.first_birth_monotonic_nanos() > born_by_nanos) continue;
    sum.objects += sample.weight.objects;
    sum.bytes += sample.weight.bytes;
  }
  // A sample may be newer than its site's counters.
  const Amount older = RoundForSite(sum, row.site->id);
  return {std::min(row.held.objects, older.objects),
          std::min(row.held.bytes, older.bytes)};
}

}  // namespace

const SiteDetail& Row::detail() const {
  static const SiteDetail none;
  return process->details.empty()
             ? none
             : process->details[site - process->sites.data()];
}

double MeanBlockSize(const Row& row) {
  const Amount& blocks = row.held.objects != 0 ? row.held : row.site->allocated;
  return blocks.objects == 0 ? 0
                             : std::abs(static_cast<double>(blocks.bytes) /
                                        static_cast<double>(blocks.objects));
}

double VariancePerHeldByte(const Row& row) {
  if (row.site->variance_per_byte >= 0 &&
      row.held.bytes <= row.site->live.bytes)
    return row.site->variance_per_byte;
  // Blocks of its mean size stand in for its samples.
  const double size = MeanBlockSize(row);
  return std::max(size, 1.0) * UnsampledPerSample(*row.process, size);
}

std::vector<Row> Select(const Capture& capture, const Query& query) {
  constexpr std::array kColumns = {&Site::live, &Site::at_peak,
                                   &Site::allocated};
  const auto is_chosen = [&](const Site& site) {
    return std::ranges::all_of(query.labels,
                               [&](const auto& label) {
                                 return LabelOf(capture, site, label.first) ==
                                        label.second;
                               }) &&
           (!query.measure || (site.kind == SiteKind::kMalloc &&
                               query.measure(site).objects != 0));
  };
  std::vector<Row> rows;
  rows.reserve(capture.root().sites.size());
  for (const Process& process : capture.processes) {
    for (const Site& site : process.sites) {
      if (!is_chosen(site)) continue;
      Row& row = rows.emplace_back(Row{&process, &site, site.live});
      if (!row.is_malloc()) continue;
      row.held = site.*kColumns.at(static_cast<size_t>(query.figure));
      if (query.older_than_nanos) {
        row.held = HeldByOlder(
            row, capture.now_nanos - static_cast<int64_t>(std::min<uint64_t>(
                                         *query.older_than_nanos, INT64_MAX)));
      }
      if (query.measure) row.held = query.measure(site);
    }
  }
  return rows;
}

bool EndedFarBelowPeak(const Capture& capture, const Query& query) {
  if (capture.root().live || !capture.HasCleanedUp()) return false;
  double peak = 0;
  double left = 0;
  for (const Row& row : Select(capture, query)) {
    if (!row.is_malloc()) continue;
    peak += static_cast<double>(row.site->at_peak.bytes);
    left += static_cast<double>(row.site->live.bytes);
  }
  return PeakIsTheStory(peak, left);
}

const std::string& LabelOf(const Capture& capture, const Site& site,
                           const std::string& key) {
  const auto set = capture.stacks.label_sets.find(site.label_set);
  if (set == capture.stacks.label_sets.end()) return kNoLabel;
  const auto label = set->second.find(key);
  return label != set->second.end() ? label->second : kNoLabel;
}

const std::string& DividingLabelOf(const Capture& capture, const Query& query,
                                   const Row& row) {
  return query.by_label.empty() ? query.by_label
                                : LabelOf(capture, *row.site, query.by_label);
}

LabelShares DivideByLabels(const Capture& capture, std::span<const Row> rows,
                           SiteKind kind) {
  std::map<uint32_t, double> by_set;
  double total = 0;
  for (const Row& row : rows) {
    if (row.site->kind != kind || row.held.bytes == 0) continue;
    by_set[row.site->label_set] += static_cast<double>(row.held.bytes);
    total += static_cast<double>(row.held.bytes);
  }
  LabelShares shares;
  for (const auto& [id, bytes] : by_set) {
    const auto set = capture.stacks.label_sets.find(id);
    if (set == capture.stacks.label_sets.end()) continue;
    for (const auto& [key, value] : set->second) shares[key][value] += bytes;
  }
  for (auto& [key, by_value] : shares) {
    double rest = total;
    for (const auto& [value, bytes] : by_value) rest -= bytes;
    if (std::abs(rest) >= 1) by_value[kNoLabel] += rest;
  }
  return shares;
}

}  // namespace heapsift::cli

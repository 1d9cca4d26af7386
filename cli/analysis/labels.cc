#include "cli/analysis/labels.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

const std::string kNone = "[none]";

std::string Trimmed(const std::string& text) {
  return PlainText(std::string(absl::StripAsciiWhitespace(text)));
}

std::vector<std::pair<std::string, double>> LargestFirst(
    const std::map<std::string, double>& by_value) {
  std::vector<std::pair<std::string, double>> values(by_value.begin(),
                                                     by_value.end());
  std::ranges::stable_sort(values, std::greater(),
                           [](const auto& value) { return value.second; });
  return values;
}

// A key of the program's own says more than the thread.
std::string DividingKey(const LabelIndex::Bytes& bytes) {
  std::string chosen;
  for (const auto& [key, by_value] : bytes) {
    const auto values = LargestFirst(by_value);
    if (values.size() > 1 && values[1].second > values[0].second / 50 &&
        (chosen.empty() || chosen == "thread"))
      chosen = key;
  }
  return chosen;
}

std::string StateKeys(const LabelIndex::Bytes& bytes,
                      const std::string& missing) {
  return absl::StrCat("No block has the label ", missing,
                      bytes.empty() ? "" : "; the keys are: ",
                      absl::StrJoin(bytes, ", ",
                                    [](std::string* out, const auto& key) {
                                      *out += key.first;
                                    }),
                      ".");
}

void KeepOnly(const std::vector<bool>& kept, Reading& reading) {
  Snapshot& snapshot = reading.snapshot;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) continue;
    snapshot.sites[i].live = snapshot.sites[i].allocated =
        snapshot.sites[i].at_peak = {};
    if (reading.accounts) reading.site_uses[i] = {};
  }
  const auto erase_others = [&](auto& held) {
    held.Resize(
        std::remove_if(held.begin(), held.end(),
                       [&](const auto& one) { return !kept[one.site]; }) -
        held.begin());
  };
  erase_others(snapshot.samples);
  erase_others(snapshot.regions);
}

}  // namespace

LabelIndex::LabelIndex(const Reading& reading)
    : reading_(reading), snapshot_(reading.snapshot) {
  const Snapshot& snapshot = reading.snapshot;
  for (const Snapshot::Label& label : snapshot.labels) {
    if (label.key.size == 0 || label.value.size == 0) continue;
    sets_[label.label_set][PlainText(std::string(snapshot.Text(label.key)))] =
        PlainText(std::string(snapshot.Text(label.value)));
  }
}

const std::string& LabelIndex::ValueOf(uint32_t site,
                                       const std::string& key) const {
  const auto set = sets_.find(snapshot_.sites[site].label_set);
  if (set == sets_.end()) return kNone;
  const auto label = set->second.find(key);
  return label != set->second.end() ? label->second : kNone;
}

LabelIndex::Bytes LabelIndex::Divide(std::span<const uint32_t> sites) const {
  std::map<uint32_t, double> by_set;
  double total = 0;
  for (const uint32_t site : sites) {
    const auto live =
        static_cast<double>(reading_.HeldBy(snapshot_.sites[site]).bytes);
    if (live <= 0) continue;
    by_set[snapshot_.sites[site].label_set] += live;
    total += live;
  }
  Bytes bytes;
  for (const auto& [id, live] : by_set) {
    if (!sets_.contains(id)) continue;
    for (const auto& [key, value] : sets_.at(id)) bytes[key][value] += live;
  }
  for (auto& [key, by_value] : bytes) {
    double rest = total;
    for (const auto& [value, live] : by_value) rest -= live;
    if (rest >= 1) by_value[kNone] += rest;
  }
  return bytes;
}

LabelIndex::Bytes LabelIndex::DivideHeap() const {
  std::vector<uint32_t> sites;
  for (uint32_t i = 0; i < snapshot_.sites.size(); ++i) {
    if (snapshot_.sites[i].kind == SiteKind::kMalloc) sites.push_back(i);
  }
  return Divide(sites);
}

std::string DescribeDivision(const LabelIndex::Bytes& bytes,
                             const std::string& key, size_t width) {
  const auto found = bytes.find(key.empty() ? DividingKey(bytes) : key);
  if (found == bytes.end()) return "";
  const auto values = LargestFirst(found->second);
  std::string text = "by " + found->first + ":";
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string next = absl::StrCat(i == 0 ? " " : ", ", values[i].first,
                                          " ", FormatBytes(values[i].second));
    if (i > 0 && text.size() + next.size() + sizeof " and 9 more" > width)
      return absl::StrCat(text, " and ", values.size() - i, " more");
    text += next;
  }
  return text;
}

void SelectLabels(const std::vector<std::string>& filters,
                  const std::string& by_key, Reading& reading) {
  if (filters.empty() && by_key.empty()) return;
  const LabelIndex index(reading);
  const LabelIndex::Bytes known = index.DivideHeap();
  std::vector<bool> kept(reading.snapshot.sites.size(), true);
  for (const std::string& filter : filters) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(filter, absl::MaxSplits('=', 1));
    const std::string key = Trimmed(parts.first);
    const std::string value = Trimmed(parts.second);
    for (uint32_t i = 0; i < kept.size(); ++i)
      kept[i] = kept[i] && index.ValueOf(i, key) == value;
    if (!known.contains(key)) {
      reading.notes.push_back(StateKeys(known, key));
    } else if (!known.at(key).contains(value)) {
      reading.notes.push_back(
          absl::StrCat("No block has ", key, "=", value, "; the heap divides ",
                       DescribeDivision(known, key, 200), "."));
    } else {
      reading.notes.push_back(absl::StrCat(
          "Only the sites with ", key, "=", value, " are counted",
          reading.accounts ? ", but the parts of RSS are whole." : "."));
    }
  }
  KeepOnly(kept, reading);
  reading.is_filtered = !filters.empty();
  reading.dividing_label = Trimmed(by_key);
  if (by_key.empty()) return;
  const std::string division =
      DescribeDivision(index.DivideHeap(), reading.dividing_label, 200);
  reading.notes.push_back(division.empty()
                              ? StateKeys(known, reading.dividing_label)
                              : "The heap " + division + ".");
}

}  // namespace heapsift::cli

#include "cli/analysis/changes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/string_view.h"
#include "base/hash.h"

namespace heapsift::cli {
namespace {

// `known` has the hashes of names, by function id.
uint64_t HashOfFunctions(const Calls& calls,
                         absl::flat_hash_map<uint32_t, uint64_t>& known) {
  uint64_t hash = 0;
  for (const Call* call : calls) {
    // Only a profile has these, where its stack was cut.
    if (call->language == Language::kNone && calls.size() > 1) continue;
    const auto [name, is_new] = known.try_emplace(call->function_id);
    if (is_new)
      name->second =
          HashBytes({call->signature.data(), call->signature.size()});
    hash = absl::HashOf(hash, name->second);
  }
  return hash;
}

}  // namespace

EarlierSites::EarlierSites(const Capture& capture, std::span<const Row> rows,
                           Sameness sameness)
    : sameness_(sameness) {
  Add(capture, rows, &Change::before);
}

void EarlierSites::Add(const Capture& capture, std::span<const Row> rows,
                       Change::Side Change::*side) {
  absl::flat_hash_map<uint32_t, uint64_t> known;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    if (!row.is_malloc()) continue;
    const uint64_t identity =
        sameness_ == Sameness::kRecord
            ? row.site->id
            : HashOfFunctions(capture.stacks.CallsOf(row.site->stack), known);
    const auto [position, is_new] =
        positions_.try_emplace(identity, changes_.size());
    Change& change =
        is_new ? changes_.emplace_back() : changes_[position->second];
    Change::Side& sum = change.*side;
    sum.held += row.held;
    sum.allocated += row.site->allocated;
    if (!sum.row || row.held.bytes > rows[*sum.row].held.bytes) sum.row = i;
    change.variance += VarianceOf(capture, {}, row);
  }
}

std::vector<Change> EarlierSites::CompareWith(const Capture& capture,
                                              std::span<const Row> rows) && {
  Add(capture, rows, &Change::after);
  return std::move(changes_);
}

Calls CallsOf(const Change& change, const Explanation& earlier,
              const Explanation& later) {
  const Explanation& side = change.after.row ? later : earlier;
  const size_t row = change.after.row ? *change.after.row : *change.before.row;
  return side.capture.stacks.CallsOf(side.rows[row].site->stack);
}

std::vector<ChangedLine> GroupChanges(std::span<const Change> changes,
                                      const Explanation& earlier,
                                      const Explanation& later) {
  struct Group {
    ChangedLine line;
    std::pair<int64_t, int64_t> largest = {INT64_MIN, 0};  // After, and before.
  };
  std::map<std::vector<absl::string_view>, Group> groups;
  for (const Change& change : changes) {
    Lead lead = FindLead(CallsOf(change, earlier, later));
    std::vector<absl::string_view> functions;
    for (const Call* call : lead.path) functions.push_back(call->signature);
    auto& [line, largest] = groups[functions];
    if (const std::pair held(change.after.held.bytes, change.before.held.bytes);
        held >= largest) {
      largest = held;
      line.lead = std::move(lead);
    }
    line.before += static_cast<double>(change.before.held.bytes);
    line.after += static_cast<double>(change.after.held.bytes);
    line.variance += change.variance;
  }
  std::vector<ChangedLine> lines;
  for (auto& [functions, group] : groups) {
    if (group.line.difference() != 0) lines.push_back(std::move(group.line));
  }
  std::ranges::stable_sort(lines, std::greater(), [](const ChangedLine& line) {
    return std::abs(line.difference());
  });
  return lines;
}

}  // namespace heapsift::cli

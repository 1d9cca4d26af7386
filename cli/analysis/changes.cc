#include "cli/analysis/changes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/hash/hash.h"

namespace heapsift::cli {

// Of the earlier samples, no more can have gone than were freed in between. The
// later side has the rest of them, and whatever else it has is new.
double Change::Variance(bool share_samples) const {
  if (!share_samples) return before.variance + after.variance;
  const bool is_in_order = after.allocated.bytes >= before.allocated.bytes;
  const Side& first = is_in_order ? before : after;
  const Side& last = is_in_order ? after : before;
  const auto then = static_cast<double>(first.held.bytes);
  const auto now = static_cast<double>(last.held.bytes);
  const double born = static_cast<double>(last.allocated.bytes) -
                      static_cast<double>(first.allocated.bytes);
  const double freed = std::max(born - (now - then), 0.0);
  const double kept = std::max(std::min(then - freed, now), 0.0);
  const auto unshared = [&](double held) {
    return held > 0 ? 1 - kept / held : 1;
  };
  return first.variance * unshared(then) + last.variance * unshared(now);
}

uint64_t IdentityOfRecord(const Row& row) {
  return absl::HashOf(row.process->key(), row.site->id);
}

EarlierSites::EarlierSites(std::span<const Row> rows, Identity identity) {
  Add(rows, identity, &Change::before);
}

void EarlierSites::Add(std::span<const Row> rows, Identity identity,
                       Change::Side Change::*side) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    if (!row.is_malloc()) continue;
    const auto [position, is_new] =
        positions_.try_emplace(identity(row), changes_.size());
    Change& change =
        is_new ? changes_.emplace_back() : changes_[position->second];
    Change::Side& sum = change.*side;
    sum.held += row.held;
    sum.allocated += row.site->allocated;
    sum.variance += std::abs(static_cast<double>(row.held.bytes)) *
                    VariancePerHeldByte(row);
    if (!sum.row || row.held.bytes > rows[*sum.row].held.bytes) {
      sum.row = i;
      sum.block_size = MeanBlockSize(row);
    }
  }
}

std::vector<Change> EarlierSites::CompareWith(std::span<const Row> rows,
                                              Identity identity) && {
  Add(rows, identity, &Change::after);
  return std::move(changes_);
}

}  // namespace heapsift::cli

// Selects the sites of a capture, and measures them. It changes nothing.

#ifndef HEAPSIFT_CLI_MODEL_QUERY_H_
#define HEAPSIFT_CLI_MODEL_QUERY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {

enum class Figure : uint8_t { kInUse, kAtPeak, kAllocated };

struct Query {
  // Of blocks. Mappings and threads are always taken as they are now.
  Figure figure = Figure::kInUse;
  // A site must have each of these keys and values.
  std::vector<std::pair<std::string, std::string>> labels = {};
  // Sites that differ in the label with this key are different findings.
  std::string by_label = {};
  // Counts only the blocks that are at least this old. It needs their samples.
  std::optional<uint64_t> older_than_nanos = {};
  // If set, it says what counts of each site, and one with nothing is left out.
  std::function<Amount(const Site&)> measure = {};
};

// A site that a query has chosen. It points into the capture.
struct Row {
  const SiteDetail& detail() const;
  bool is_malloc() const { return site->kind == SiteKind::kMalloc; }

  const Process* process;
  const Site* site;
  Amount held;  // What the query counts of it.
};

// Of the blocks that a row holds, or else of those that it has allocated. 0 if
// they were not counted.
double MeanBlockSize(const Row& row);
// What sampling adds to the variance of what it holds, for each of those bytes.
double VariancePerHeldByte(const Row& row);

std::vector<Row> Select(const Capture& capture, const Query& query);

// Whether its processes freed most of what the query chooses on their way out.
bool EndedFarBelowPeak(const Capture& capture, const Query& query);

// "[none]" if the site lacks that key.
const std::string& LabelOf(const Capture& capture, const Site& site,
                           const std::string& key);
// Its value of the label that the query divides by; empty if there is none.
const std::string& DividingLabelOf(const Capture& capture, const Query& query,
                                   const Row& row);

// By key, and then by value.
using LabelShares = std::map<std::string, Fact::Shares>;

// Divides what the rows of `kind` hold.
LabelShares DivideByLabels(const Capture& capture, std::span<const Row> rows,
                           SiteKind kind = SiteKind::kMalloc);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_QUERY_H_

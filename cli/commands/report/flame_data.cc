#include "cli/commands/report/flame_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cli/analysis/call_tree.h"

namespace heapsift::cli {
namespace {

// These keep a page under 10 MB, and quick to open.
constexpr size_t kMostNodes = 40'000;
constexpr size_t kMostNameBytes = 1'000'000;

double BytesOf(const Amount& amount) {
  return static_cast<double>(std::max<int64_t>(amount.bytes, 0));
}

// Returns the node of each site.
std::vector<uint32_t> AddSites(const Explanation& explanation, CallTree& tree) {
  const Snapshot& snapshot = explanation.reading.snapshot;
  std::vector<uint32_t> nodes;
  for (const Snapshot::Site& site : snapshot.sites) {
    const Snapshot::Stack& stack = snapshot.stacks[site.stack];
    nodes.push_back(
        tree.Add(explanation.calls.Of({snapshot.Frames(stack), stack.end})));
  }
  return nodes;
}

// A view that is empty is left out.
Json Encode(const CallTree& tree, std::span<const char* const> titles) {
  const CallTree::Pruned pruned = tree.Prune(kMostNodes, kMostNameBytes);
  Json parents = Json::array();
  Json names = Json::array();
  for (const CallTree::Node& node : pruned.nodes) {
    parents.push_back(node.parent);
    names.push_back(node.name);
  }
  Json views = Json::array();
  for (size_t column = 0; column < titles.size(); ++column) {
    if (std::ranges::max(pruned.own_bytes[column]) == 0) continue;
    Json own = Json::array();
    for (const double bytes : pruned.own_bytes[column])
      own.push_back(Whole(bytes));
    views.push_back({{"title", titles[column]}, {"own", std::move(own)}});
  }
  return {{"strings", pruned.names},
          {"parents", std::move(parents)},
          {"names", std::move(names)},
          {"views", std::move(views)},
          {"largestCut", pruned.largest_cut}};
}

}  // namespace

Json FlameOf(const Explanation& explanation) {
  enum Column : uint8_t { kInUse, kGrowing, kAtPeak, kAllocated, kRegions };
  constexpr std::array kTitles = {"In use", "Growing", "At the peak",
                                  "Allocated in total", "Mappings and threads"};
  const Reading& reading = explanation.reading;
  CallTree tree(kTitles.size());
  const std::vector<uint32_t> nodes = AddSites(explanation, tree);
  for (const Finding& finding : explanation.findings) {
    double live = 0;
    for (const uint32_t site : finding.sites)
      live += BytesOf(reading.snapshot.sites[site].live);
    for (const uint32_t position : finding.sites) {
      const Snapshot::Site& site = reading.snapshot.sites[position];
      const auto add = [&](Column column, double bytes) {
        tree.OwnBytes(column, nodes[position]) += bytes;
      };
      const double held =
          finding.bytes() * BytesOf(site.live) / std::max(live, 1.0);
      add(finding.kind == SiteKind::kMalloc ? kInUse : kRegions, held);
      if (finding.is_growing()) add(kGrowing, held);
      if (finding.kind != SiteKind::kMalloc) continue;
      add(kAllocated, BytesOf(site.allocated));
      // Each process of a service has its peak at another time.
      if (reading.processes == 1) add(kAtPeak, BytesOf(site.at_peak));
    }
  }
  return Encode(tree, kTitles);
}

Json FlameOfChange(const Explanation& base, const Explanation& later) {
  enum Column : uint8_t { kGrew, kShrank, kAfter, kBefore };
  constexpr std::array kTitles = {"Grew", "Shrank", "In use after",
                                  "In use before"};
  CallTree tree(kTitles.size());
  for (const auto& [explanation, column] :
       {std::pair(&base, kBefore), {&later, kAfter}}) {
    const std::vector<uint32_t> nodes = AddSites(*explanation, tree);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Snapshot::Site& site = explanation->reading.snapshot.sites[i];
      if (site.kind == SiteKind::kMalloc)
        tree.OwnBytes(column, nodes[i]) += BytesOf(site.live);
    }
  }
  for (uint32_t node = 0; node < tree.size(); ++node) {
    const double change =
        tree.OwnBytes(kAfter, node) - tree.OwnBytes(kBefore, node);
    tree.OwnBytes(change > 0 ? kGrew : kShrank, node) = std::abs(change);
  }
  return Encode(tree, kTitles);
}

}  // namespace heapsift::cli

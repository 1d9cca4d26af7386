#include "cli/render/flame.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "cli/analysis/holders.h"
#include "cli/render/facts.h"
#include "cli/render/holders.h"

namespace heapsift::cli {
namespace {

// Stacks merged from their roots. Each node holds several columns of bytes, or
// of calls.
class CallTree {
 public:
  struct Node {
    uint32_t parent = 0;  // It comes before its children. The root is first.
    uint32_t name = 0;
  };
  struct Pruned {
    std::vector<const Call*> names;
    std::vector<Node> nodes;
    // By column and node: what it holds apart from its children.
    std::vector<std::vector<double>> own_bytes;
    // The largest share of a column that a node which is left out had.
    double largest_cut = 0;
  };

  explicit CallTree(size_t columns);

  // The calls must outlive this. Returns the node at which the stack ends.
  uint32_t Add(const Calls& calls);
  double& OwnBytes(size_t column, uint32_t node) {
    return own_bytes_[column][node];
  }
  size_t size() const { return nodes_.size(); }
  bool omits_runtime() const { return omits_runtime_; }

  // Keeps the nodes with the largest shares. The others' bytes go to the
  // nearest caller that stays.
  Pruned Prune(size_t most_nodes, size_t most_name_bytes) const;

 private:
  uint32_t NameOf(const Call& call);
  std::vector<double> LargestShares() const;

  std::vector<Node> nodes_ = {{}};
  std::vector<std::vector<double>> own_bytes_;
  std::unordered_map<uint64_t, uint32_t> children_;
  std::vector<const Call*> names_ = {nullptr};  // The root has none.
  absl::flat_hash_map<
      std::tuple<absl::string_view, absl::string_view, uint32_t>, uint32_t>
      names_by_text_;
  std::unordered_map<const Call*, uint32_t> names_by_call_;
  bool omits_runtime_ = false;
};

CallTree::CallTree(size_t columns) : own_bytes_(columns, {0.0}) {}

uint32_t CallTree::NameOf(const Call& call) {
  uint32_t& name = names_by_call_[&call];
  if (name != 0) return name;
  const auto [entry, is_new] = names_by_text_.try_emplace(
      {call.function, call.file, call.line}, names_.size());
  if (is_new) names_.push_back(&call);
  return name = entry->second;
}

uint32_t CallTree::Add(const Calls& calls) {
  // An interpreter's own calls would bury the few lines of a script.
  const bool is_of_script = std::ranges::any_of(calls, &Call::is_script);
  uint32_t node = 0;
  for (size_t i = calls.size(); i-- > 0;) {
    if (is_of_script && !calls[i]->is_script() &&
        calls[i]->runtime != Runtime::kNone) {
      omits_runtime_ = true;
      continue;
    }
    const uint32_t name = NameOf(*calls[i]);
    const auto [child, is_new] =
        children_.try_emplace(uint64_t{node} << 32 | name, nodes_.size());
    if (is_new) nodes_.push_back({node, name});
    node = child->second;
  }
  for (std::vector<double>& column : own_bytes_) column.resize(nodes_.size());
  return node;
}

std::vector<double> CallTree::LargestShares() const {
  std::vector<double> shares(nodes_.size());
  for (std::vector<double> totals : own_bytes_) {
    for (size_t i = nodes_.size() - 1; i > 0; --i)
      totals[nodes_[i].parent] += totals[i];
    for (size_t i = 0; i < nodes_.size() && totals[0] > 0; ++i)
      shares[i] = std::max(shares[i], totals[i] / totals[0]);
  }
  return shares;
}

CallTree::Pruned CallTree::Prune(size_t most_nodes,
                                 size_t most_name_bytes) const {
  constexpr uint32_t kCut = UINT32_MAX;
  const std::vector<double> shares = LargestShares();
  // No child has more than its parent, so parents stay ahead.
  std::vector<uint32_t> order(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](uint32_t node) { return shares[node]; });

  Pruned pruned;
  std::vector<uint32_t> new_nodes(nodes_.size(), kCut);
  std::vector<uint32_t> new_names(names_.size(), kCut);
  size_t name_bytes = 0;
  for (const uint32_t node : order) {
    if (node != 0 && (shares[node] == 0 || pruned.nodes.size() >= most_nodes ||
                      name_bytes > most_name_bytes)) {
      pruned.largest_cut = shares[node];
      break;
    }
    uint32_t& name = new_names[nodes_[node].name];
    if (name == kCut) {
      name = pruned.names.size();
      const Call* call = pruned.names.emplace_back(names_[nodes_[node].name]);
      if (call != nullptr)
        name_bytes += call->function.size() + call->file.size();
    }
    new_nodes[node] = pruned.nodes.size();
    pruned.nodes.push_back({new_nodes[nodes_[node].parent], name});
  }
  pruned.own_bytes.assign(own_bytes_.size(),
                          std::vector<double>(pruned.nodes.size()));
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (new_nodes[node] == kCut)
      new_nodes[node] = new_nodes[nodes_[node].parent];
    for (size_t column = 0; column < own_bytes_.size(); ++column) {
      pruned.own_bytes[column][new_nodes[node]] += own_bytes_[column][node];
    }
  }
  return pruned;
}

// These keep a page under 10 MB, and quick to open.
constexpr size_t kMostNodes = 40'000;
constexpr size_t kMostNameBytes = 3'000'000;

double PositiveBytes(const Amount& amount) {
  return static_cast<double>(std::max<int64_t>(amount.bytes, 0));
}

constexpr char kCallsTitle[] = "Calls to the allocator";

// A view that is empty is left out.
Json Encode(const CallTree& tree, std::span<const char* const> titles) {
  const CallTree::Pruned pruned = tree.Prune(kMostNodes, kMostNameBytes);
  Json parents = Json::array();
  Json names = Json::array();
  for (const CallTree::Node& node : pruned.nodes) {
    parents.push_back(node.parent);
    names.push_back(node.name);
  }
  Json places = Json::array({Json::array({"all", "", 0})});
  for (const Call* call : std::span(pruned.names).subspan(1))
    places.push_back(Json::array(
        {std::string(call->function), std::string(call->file), call->line}));
  Json views = Json::array();
  for (size_t column = 0; column < titles.size(); ++column) {
    if (std::ranges::max(pruned.own_bytes[column]) == 0) continue;
    Json own = Json::array();
    for (const double bytes : pruned.own_bytes[column])
      own.push_back(Whole(bytes));
    views.push_back({{"title", titles[column]},
                     {"counts", titles[column] == kCallsTitle},
                     {"own", std::move(own)}});
  }
  return {{"places", std::move(places)},
          {"parents", std::move(parents)},
          {"names", std::move(names)},
          {"views", std::move(views)},
          {"first", titles[0]},
          {"omitsRuntime", tree.omits_runtime()},
          {"largestCut", pruned.largest_cut}};
}

enum ChangeColumn : uint8_t { kGrew, kShrank, kAfter, kBefore };
constexpr std::array kChangeTitles = {"Grew", "Shrank", "In use in the new one",
                                      "In use in the base"};

Json FlameOfDifference(const Explanation& explanation) {
  CallTree tree(kBefore + 1);
  for (const Row& row : explanation.rows) {
    const uint32_t node =
        tree.Add(explanation.capture.stacks.CallsOf(row.site->stack));
    tree.OwnBytes(kGrew, node) += static_cast<double>(row.held.bytes);
  }
  for (uint32_t node = 0; node < tree.size(); ++node) {
    const double change = std::exchange(tree.OwnBytes(kGrew, node), 0);
    tree.OwnBytes(change > 0 ? kGrew : kShrank, node) = std::abs(change);
  }
  return Encode(tree, kChangeTitles);
}

}  // namespace

Json FlameOf(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  if (capture.is_difference()) return FlameOfDifference(explanation);
  enum Column : uint8_t {
    kInUse,
    kGrowing,
    kAtPeak,
    kAllocated,
    kCalls,
    kRegions,
    kHolders
  };
  constexpr std::array kTitles = {"In use",      "Growing",
                                  "At the peak", "Allocated in total",
                                  kCallsTitle,   "Mappings and threads",
                                  "Holders"};
  CallTree tree(kTitles.size());
  // In the order of the rows, which does not depend on their sizes.
  std::unordered_map<const Site*, uint32_t> nodes;
  for (const Row& row : explanation.rows)
    nodes[row.site] = tree.Add(capture.stacks.CallsOf(row.site->stack));
  std::map<std::string, Call> steps;
  for (const Finding& finding : explanation.findings) {
    for (const HolderShare& share : EveryHolderOf(finding)) {
      Calls calls = {&finding.lead.call()};
      for (const std::string& name : FramesOfHolder(share.holder)) {
        auto& [text, step] = *steps.try_emplace(name).first;
        step.function = text;
        calls.insert(calls.begin() + 1, &step);
      }
      const uint32_t node = tree.Add(calls);
      tree.OwnBytes(kHolders, node) += share.bytes;
    }
    double live = 0;
    for (const Row& row : finding.rows) live += PositiveBytes(row.site->live);
    for (const Row& row : finding.rows) {
      const auto add = [&](Column column, double bytes) {
        tree.OwnBytes(column, nodes[row.site]) += bytes;
      };
      // A mapping counts by what it costs.
      const double held =
          PositiveBytes(row.site->live) *
          (row.is_malloc() ? 1 : finding.bytes() / std::max(live, 1.0));
      add(row.is_malloc() ? kInUse : kRegions, held);
      if (finding.is_growing()) add(kGrowing, held);
      if (!row.is_malloc()) continue;
      add(kAllocated, PositiveBytes(row.site->allocated));
      add(kCalls, static_cast<double>(
                      std::max<int64_t>(row.site->allocated.objects, 0)));
      // Each process of a service has its peak at another time.
      if (capture.processes.size() == 1 || explanation.shows_peak())
        add(kAtPeak, PositiveBytes(row.site->at_peak));
    }
  }
  Json flame = Encode(tree, kTitles);
  if (explanation.shows_peak()) flame["first"] = kTitles[kAtPeak];
  return flame;
}

// Only the changes that count. Each is divided among the stacks that went its
// way, so that the graph adds up to the table.
Json FlameOf(const Comparison& comparison) {
  CallTree tree(kBefore + 1);
  for (const auto* lines : {&comparison.lines, &comparison.others}) {
    for (const ChangedLine& line : *lines) {
      const double change =
          lines == &comparison.lines ? line.difference.bytes() : 0;
      const auto gain = [&](const ChangedStack& stack) {
        return std::max((change < 0 ? -1 : 1) * stack.difference.bytes(), 0.0);
      };
      double gains = 0;
      for (const ChangedStack& stack : line.stacks) gains += gain(stack);
      for (const ChangedStack& stack : line.stacks) {
        const uint32_t node = tree.Add(stack.calls);
        tree.OwnBytes(kBefore, node) += stack.difference.before;
        tree.OwnBytes(kAfter, node) += stack.difference.after;
        tree.OwnBytes(change < 0 ? kShrank : kGrew, node) +=
            std::abs(change) * gain(stack) / std::max(gains, 1.0);
      }
    }
  }
  Json flame = Encode(tree, kChangeTitles);
  if (const ChangedLine* line = comparison.Foremost())
    flame["first"] =
        kChangeTitles[line->difference.bytes() > 0 ? kGrew : kShrank];
  return flame;
}

}  // namespace heapsift::cli

#include "cli/analysis/call_tree.h"

#include <algorithm>
#include <numeric>

namespace heapsift::cli {

CallTree::CallTree(size_t columns) : own_bytes_(columns, {0.0}) {}

uint32_t CallTree::NameOf(const Call& call) {
  uint32_t& name = names_by_call_[&call];
  if (name != 0) return name;
  const auto [entry, is_new] =
      names_by_text_.emplace(call.function, names_.size());
  if (is_new) names_.push_back(call.function);
  return name = entry->second;
}

uint32_t CallTree::Add(const Calls& calls) {
  uint32_t node = 0;
  for (size_t i = calls.size(); i-- > 0;) {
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
      name_bytes += pruned.names.emplace_back(names_[nodes_[node].name]).size();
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

}  // namespace heapsift::cli

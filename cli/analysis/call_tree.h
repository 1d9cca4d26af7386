// Stacks merged from their roots, as a flame graph shows them.

#ifndef HEAPSIFT_CLI_ANALYSIS_CALL_TREE_H_
#define HEAPSIFT_CLI_ANALYSIS_CALL_TREE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "cli/analysis/calls.h"

namespace heapsift::cli {

// Each node holds several columns of bytes.
class CallTree {
 public:
  struct Node {
    uint32_t parent = 0;  // It comes before its children. The root is first.
    uint32_t name = 0;
  };
  struct Pruned {
    std::vector<std::string> names;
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

  // Keeps the nodes with the largest shares. The others' bytes go to the
  // nearest caller that stays.
  Pruned Prune(size_t most_nodes, size_t most_name_bytes) const;

 private:
  uint32_t NameOf(const Call& call);
  std::vector<double> LargestShares() const;

  std::vector<Node> nodes_ = {{}};
  std::vector<std::vector<double>> own_bytes_;
  std::unordered_map<uint64_t, uint32_t> children_;
  std::vector<std::string> names_ = {"all"};
  std::unordered_map<std::string, uint32_t> names_by_text_;
  std::unordered_map<const Call*, uint32_t> names_by_call_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_CALL_TREE_H_

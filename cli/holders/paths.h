// The paths from roots to blocks, as a tree of shared steps.

#ifndef HEAPSIFT_CLI_HOLDERS_PATHS_H_
#define HEAPSIFT_CLI_HOLDERS_PATHS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cli/model/holders.h"

namespace heapsift::cli {

using PathId = uint32_t;
using StepId = uint32_t;

class Paths {
 public:
  static constexpr StepId kAnyElement = 0;  // "[*]"
  static constexpr size_t kDeepest = 24;

  Paths() { Step("[*]", nullptr); }

  // A path leaves out the cycles that end at the same `member`, so that a
  // recursive structure has few paths. It is null for a step that may repeat.
  StepId Step(const std::string& text, const void* member);

  PathId Start(Holder::Root root, const std::string& name);
  // A path that cannot be longer stands for all that lies behind it.
  PathId Extend(PathId path, StepId step);
  // Adds "[*]", unless that is the last step.
  PathId Spread(PathId path) {
    return nodes_[path].step == kAnyElement ? path : Extend(path, kAnyElement);
  }

  size_t DepthOf(PathId path) const { return nodes_[path].depth; }
  // With only its root and its steps.
  Holder HolderOf(PathId path) const;

  size_t bytes() const {
    constexpr size_t kEntry = 48;
    return kEntry * (nodes_.size() + children_.size() + 4 * steps_.size());
  }

 private:
  struct Node {
    PathId parent;
    StepId step;
    uint8_t depth;  // 1 for a root.
    Holder::Root root;
  };
  using Text = std::pair<std::string, const void*>;

  std::optional<PathId> WithoutCycle(PathId parent, StepId step) const;
  PathId Add(PathId parent, StepId step);

  std::vector<Text> steps_;
  absl::flat_hash_map<Text, StepId> step_ids_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::pair<Holder::Root, StepId>, PathId> roots_;
  absl::flat_hash_map<std::pair<PathId, StepId>, PathId> children_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_PATHS_H_

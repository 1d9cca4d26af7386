#include "cli/holders/paths.h"

#include <algorithm>

namespace heapsift::cli {

StepId Paths::Step(const std::string& text, const void* member) {
  const auto [entry, is_new] =
      step_ids_.emplace(Text(text, member), steps_.size());
  if (is_new) steps_.push_back(entry->first);
  return entry->second;
}

PathId Paths::Start(Holder::Root root, const std::string& name) {
  const StepId step = Step(name, nullptr);
  const auto [entry, is_new] =
      roots_.emplace(std::pair(root, step), nodes_.size());
  if (is_new) nodes_.push_back({entry->second, step, 1, root});
  return entry->second;
}

// A long way back to the same member, as from a task through its loop to all
// other tasks, is shown once. Else the first task would seem to hold the rest.
std::optional<PathId> Paths::WithoutCycle(PathId parent, StepId step) const {
  constexpr int kLongestHiddenCycle = 4;
  std::optional<PathId> latest;
  for (PathId at = parent; nodes_[at].depth > 1; at = nodes_[at].parent) {
    if (nodes_[at].step != step) continue;
    if (latest) return latest;
    if (nodes_[parent].depth - nodes_[at].depth < kLongestHiddenCycle)
      return at;
    latest = at;
  }
  return std::nullopt;
}

PathId Paths::Add(PathId parent, StepId step) {
  constexpr int kMostRepeats = 3;
  if (steps_[step].second != nullptr) {
    if (const std::optional<PathId> same = WithoutCycle(parent, step))
      return *same;
  } else {
    int repeats = 0;
    for (PathId at = parent; nodes_[at].depth > 1 && nodes_[at].step == step;
         at = nodes_[at].parent) {
      if (++repeats == kMostRepeats) return parent;
    }
  }
  const Node last = nodes_[parent];
  if (last.depth == kDeepest) return parent;
  nodes_.push_back(
      {parent, step, static_cast<uint8_t>(last.depth + 1), last.root});
  return nodes_.size() - 1;
}

PathId Paths::Extend(PathId path, StepId step) {
  const auto [entry, is_new] = children_.try_emplace(std::pair(path, step));
  if (is_new) entry->second = Add(path, step);
  return entry->second;
}

Holder Paths::HolderOf(PathId path) const {
  Holder holder = {.root = nodes_[path].root};
  for (size_t left = nodes_[path].depth; left != 0; --left) {
    holder.steps.push_back(steps_[nodes_[path].step].first);
    path = nodes_[path].parent;
  }
  std::ranges::reverse(holder.steps);
  return holder;
}

}  // namespace heapsift::cli

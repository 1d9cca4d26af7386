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

PathId Paths::Add(PathId parent, StepId step) {
  constexpr int kMostRepeats = 3;
  const bool is_member = steps_[step].second != nullptr;
  int repeats = 0;
  for (PathId at = parent; nodes_[at].depth > 1; at = nodes_[at].parent) {
    if (nodes_[at].step != step && !is_member) break;
    if (nodes_[at].step == step && is_member) return at;
    if (!is_member && ++repeats == kMostRepeats) return parent;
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

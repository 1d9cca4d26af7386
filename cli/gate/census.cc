#include "cli/gate/census.h"

#include <cstring>

namespace heapsift::cli {

void Census::EndSilently(pid_t pid) {
  const auto life = lives_.extract(pid);
  if (life.empty()) return;
  const std::optional<std::string>& next = life.mapped().next_program;
  (next ? escaped_ : unfinished_)
      .push_back({pid, next.value_or(life.mapped().name)});
}

void Census::Hear(pid_t sender, const GateMessage& message) {
  const std::string name(message.name,
                         strnlen(message.name, sizeof message.name));
  const auto life = lives_.find(sender);
  const bool is_known = life != lives_.end();
  const auto count_spawn = [&](int change) {
    Spawns& spawns = spawns_[message.pid];
    spawns.name = name;
    if ((spawns.unheard += change) == 0) spawns_.erase(message.pid);
  };
  switch (message.kind) {
    case GateMessage::kStarted:
      // It may also have executed this by a system call of its own.
      if (!is_known) count_spawn(-1);
      lives_[sender] = {name};
      break;
    case GateMessage::kForked:
      EndSilently(sender);
      lives_[sender] = {name};
      break;
    case GateMessage::kSpawned:
      count_spawn(1);
      break;
    case GateMessage::kExecuting:
      lives_[sender].next_program = name;
      break;
    case GateMessage::kExecFailed:
      // A child of vfork has no life of its own until it succeeds.
      if (is_known) life->second.next_program.reset();
      if (is_known && life->second.name.empty()) lives_.erase(life);
      break;
    case GateMessage::kEnding:
      lives_.erase(sender);
      break;
  }
}

std::string Census::NameOf(pid_t pid) const {
  const auto life = lives_.find(pid);
  return life != lives_.end() ? life->second.name : "";
}

std::vector<Census::Member> Census::Escaped() const {
  std::vector<Member> members = escaped_;
  for (const auto& [pid, life] : lives_) {
    if (life.next_program) members.push_back({pid, *life.next_program});
  }
  for (const auto& [pid, spawns] : spawns_) {
    if (spawns.unheard > 0) members.push_back({pid, spawns.name});
  }
  return members;
}

std::vector<Census::Member> Census::Unfinished() const {
  std::vector<Member> members = unfinished_;
  for (const auto& [pid, life] : lives_) {
    if (!life.next_program) members.push_back({pid, life.name});
  }
  return members;
}

}  // namespace heapsift::cli

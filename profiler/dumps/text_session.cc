#include "profiler/dumps/text_session.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "base/atomic_words.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "base/parse.h"
#include "base/permanent_memory.h"
#include "base/system.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/process/confinement.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/snapshot/difference.h"
#include "profiler/snapshot/take_snapshot.h"

namespace heapsift {

struct TextSession::State {
  // One for running, and one for each hold.
  std::atomic<uint64_t> users = 1;
  State* next = nullptr;
  // Not a PathOption, since a program may start any number of sessions.
  TextBuffer<PathOption::kCapacity> prefix;
  size_t never_made = 0;
  int owner_pid = 0;
  uint32_t first_generation = 0;  // 0 if there were no samples to leave out.
  Baseline baseline;
};

namespace {

using State = TextSession::State;

struct Progress {
  uint64_t last_sequence;
  std::atomic<bool> reported_cap;
};

constinit std::atomic<State*> running_session = nullptr;
constinit std::atomic<State*> all_sessions = nullptr;
constinit WipedOnFork<Progress> progress;

State* ClaimUnusedState() {
  for (State* at = all_sessions.load(); at != nullptr; at = at->next) {
    uint64_t none = 0;
    if (at->users.compare_exchange_strong(none, 1)) return at;
  }
  void* storage = AllocatePermanent(sizeof(State));
  if (storage == nullptr) return nullptr;
  auto* fresh = new (storage) State();
  while (!all_sessions.compare_exchange_weak(fresh->next, fresh)) {
  }
  return fresh;
}

// The format has no place for a comment.
void SayIfCapped(const Snapshot& snapshot) {
  const bool capped =
      snapshot.header.losses.thinnings != 0 ||
      std::ranges::any_of(snapshot.sites, [&](const Snapshot::Site& site) {
        return snapshot.stacks[site.stack].end >= StackEnd::kOverflow &&
               site.allocated.objects != 0;
      });
  if (capped && !progress->reported_cap.exchange(true)) {
    Log("the profile has lost precision: raise HEAPSIFT_MAX_MEMORY, now ",
        snapshot.header.settings.max_memory, " bytes");
  }
}

}  // namespace

bool TextSession::Start(std::string_view prefix, int owner_pid,
                        const ByteSource& records, uint32_t first_generation) {
  State* state = ClaimUnusedState();
  if (state == nullptr) return false;
  state->prefix.Clear();
  state->never_made = AppendAbsolutePath(prefix, state->prefix);
  if (!state->prefix.overflowed()) {
    Snapshot snapshot;
    TakeSnapshot(records, snapshot);
    state->owner_pid = owner_pid;
    state->first_generation =
        snapshot.header.totals.samples != 0 ? first_generation : 0;
    state->baseline = Baseline(snapshot);
    State* none = nullptr;
    if (running_session.compare_exchange_strong(none, state)) return true;
  } else {
    Log("not starting the heap profiler: its file prefix is too long");
  }
  --state->users;
  return false;
}

bool TextSession::Stop() {
  State* state = running_session.exchange(nullptr);
  if (state != nullptr) --state->users;
  return state != nullptr;
}

bool TextSession::IsRunning() { return running_session.load() != nullptr; }

TextSession::TextSession() {
  while ((state_ = running_session.load()) != nullptr) {
    ++state_->users;
    if (running_session.load() == state_) return;
    --state_->users;
  }
}

TextSession::~TextSession() {
  if (state_ != nullptr) --state_->users;
}

bool TextSession::IsOwnedByThisProcess() const {
  return state_->owner_pid == ProcessId();
}

bool TextSession::Encode(const ByteSource& records,
                         ScratchVector<char>& out) const {
  const uint32_t first = state_->first_generation;
  const auto is_ours = [first](const Snapshot::Sample& sample) {
    return sample.generation >= first;
  };
  Snapshot snapshot;
  if (TakeSnapshot(records, snapshot, {.samples = first != 0}) !=
          ReadStatus::kOk ||
      (first != 0 && !CountOnlySamples(snapshot, is_ours)) ||
      !state_->baseline.SubtractAllocated(snapshot)) {
    return false;
  }
  for (Snapshot::Site& site : snapshot.sites) {
    site.allocated = {std::max<int64_t>(site.allocated.objects, 0),
                      std::max<int64_t>(site.allocated.bytes, 0)};
  }
  SayIfCapped(snapshot);
  return EncodeText(snapshot, nullptr, ProfileView(snapshot), out);
}

Directory TextSession::directory() const {
  const std::string_view path = DirectoryName(state_->prefix.view());
  return DirectoryToWriteIn(path.empty() ? "." : path, state_->never_made);
}

void TextSession::AppendPath(uint64_t sequence, Text& out) const {
  out.Append(state_->prefix);
  if (!IsOwnedByThisProcess()) out.Append("_", ProcessId());
  out.Append(".", Padded{sequence, 4}, ".heap");
}

uint64_t TextSession::NextSequence() {
  return ++Atomic(progress->last_sequence);
}

// Visits the files that have this process's prefix, but that it did not write.
void TextSession::ForEachEarlierFile(
    absl::FunctionRef<void(uint64_t, const char*)> visit) const {
  Path path;
  ForEachName(Path(directory().path).c_str(), [&](std::string_view name) {
    std::string_view digits = name;
    if (!digits.ends_with(".heap")) return;
    digits.remove_suffix(std::string_view(".heap").size());
    digits.remove_prefix(digits.rfind('.') + 1);
    const uint64_t sequence = ParseCount(digits).value_or(0);
    path.Clear();
    AppendPath(sequence, path);
    if (sequence > Load(progress->last_sequence) &&
        BaseName(path.view()) == name) {
      visit(sequence, path.c_str());
    }
  });
}

void TextSession::RemoveStaleFiles() const {
  ForEachEarlierFile(
      [](uint64_t /*sequence*/, const char* path) { RemoveFile(path); });
}

void TextSession::ContinueNumbering() const {
  ForEachEarlierFile([](uint64_t sequence, const char* /*path*/) {
    RaiseTo(progress->last_sequence, sequence);
  });
}

}  // namespace heapsift

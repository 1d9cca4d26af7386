#include "profiler/dumps/text_session.h"

#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/system.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/process_local.h"
#include "profiler/process_tables.h"
#include "profiler/profiler.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {
namespace {

constinit std::atomic<bool> running = false;

// Written only while no session runs. Nothing is ever unmapped, so a dump that
// races with a restart reads at worst a mix of two sessions.
constinit struct {
  PathOption prefix;
  int owner_pid = 0;
  uint64_t interval_before = 0;
  uint32_t first_birth = 0;
  // What each site had allocated at the start, by its index in a snapshot.
  std::atomic<Amount*> baseline = nullptr;
  std::atomic<size_t> baseline_size = 0;
  size_t baseline_capacity = 0;
} session;

void RememberBaseline() {
  Snapshot snapshot;
  TakeSnapshot(ProfilerRecords(), snapshot);
  session.baseline_size.store(0);
  if (snapshot.header.totals.samples == 0) return;
  session.first_birth = process_tables.BeginGeneration();
  const size_t size = snapshot.sites.size();
  if (size > session.baseline_capacity) {
    void* larger = MapMemory(2 * size * sizeof(Amount));
    if (larger == nullptr) return;
    session.baseline.store(static_cast<Amount*>(larger));
    session.baseline_capacity = 2 * size;
  }
  for (size_t i = 0; i < size; ++i) {
    session.baseline[i] = snapshot.sites[i].allocated;
  }
  session.baseline_size.store(size);
}

// Visits the files that have this process's prefix, but that it did not write.
void ForEachEarlierFile(absl::FunctionRef<void(uint64_t, const char*)> visit) {
  Path path;
  AppendTextProfilePath(0, path);
  const Path directory(DirectoryName(path.view()));
  ForEachName(directory.c_str(), [&](std::string_view name) {
    std::string_view digits = name;
    if (!digits.ends_with(".heap")) return;
    digits.remove_suffix(std::string_view(".heap").size());
    digits.remove_prefix(digits.rfind('.') + 1);
    const uint64_t sequence = ParseCount(digits).value_or(0);
    path.Clear();
    AppendTextProfilePath(sequence, path);
    if (sequence > process_local.last_text_sequence.load() &&
        BaseName(path.view()) == name) {
      visit(sequence, path.c_str());
    }
  });
}

}  // namespace

void StartTextSession(std::string_view prefix, int owner_pid) {
  const LockHolder holder(process_local.session_lock);
  if (running.load()) return;
  Path absolute;
  AppendAbsolutePath(prefix, absolute);
  if (!session.prefix.Assign(absolute.view())) {
    return Log("not starting the heap profiler: its file prefix is too long");
  }
  session.owner_pid = owner_pid;
  session.interval_before = SampleInterval();
  RememberBaseline();
  running.store(true);
  if (!ProfilerOptions().sample_bytes) SetSampleInterval(1);
  thread_state.sampler.Restart();
  process_tables.ScheduleDumps(/*gperftools_defaults=*/true);
}

void StopTextSession() {
  // Programs toggle the profiler from signal handlers.
  const ScopedSignalBlock block(~kSynchronousSignals);
  const LockHolder holder(process_local.session_lock);
  if (!running.exchange(false)) return;
  process_tables.ScheduleDumps(/*gperftools_defaults=*/false);
  if (!ProfilerOptions().sample_bytes) {
    SetSampleInterval(session.interval_before);
  }
}

bool TextSessionIsRunning() { return running.load(); }

bool OwnsTextSession() {
  return running.load() && session.owner_pid == ProcessId();
}

void RemoveStaleTextProfiles() {
  ForEachEarlierFile(
      [](uint64_t /*sequence*/, const char* path) { RemoveFile(path); });
}

void ContinueTextNumbering() {
  uint64_t last = process_local.last_text_sequence.load();
  ForEachEarlierFile([&](uint64_t sequence, const char* /*path*/) {
    last = std::max(last, sequence);
  });
  process_local.last_text_sequence.store(last);
}

bool EncodeTextSession(ScratchVector<char>& out) {
  Snapshot snapshot;
  if (TakeSnapshot(ProfilerRecords(), snapshot,
                   {.first = session.first_birth}) != SnapshotStatus::kOk) {
    return false;
  }
  const size_t known =
      std::min(session.baseline_size.load(), snapshot.sites.size());
  for (size_t i = 0; i < known; ++i) {
    Amount& allocated = snapshot.sites[i].allocated;
    allocated.objects -=
        std::min(allocated.objects, session.baseline[i].objects);
    allocated.bytes -= std::min(allocated.bytes, session.baseline[i].bytes);
  }
  // The format has no place for a comment.
  const bool capped =
      snapshot.header.losses.thinnings != 0 ||
      (!snapshot.sites.empty() && snapshot.sites[0].allocated.objects != 0);
  if (capped && !process_local.reported_cap.exchange(true)) {
    Log("the profile has lost precision: raise HEAPSIFT_MAX_MEMORY, now ",
        snapshot.header.settings.max_memory, " bytes");
  }
  return EncodeText(snapshot, nullptr, {}, out);
}

void AppendTextProfilePath(uint64_t sequence, Text& out) {
  out.Append(session.prefix.text);
  if (ProcessId() != session.owner_pid) out.Append("_", ProcessId());
  out.Append(".", Padded{sequence, 4}, ".heap");
}

}  // namespace heapsift

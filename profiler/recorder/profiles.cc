#include "profiler/recorder/profiles.h"

#include <atomic>
#include <cerrno>

#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dumps/dump.h"
#include "profiler/dumps/text_session.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/process/options.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/sampling/sampler.h"
#include "profiler/snapshot/take_snapshot.h"

namespace heapsift {
namespace {

// What to go back to when a text session stops.
constinit std::atomic<uint64_t> interval_outside_sessions = 0;

void RestartSchedule(bool in_session) {
  dump_schedule.Restart(ProfilerOptions(), in_session, own_tables.totals(),
                        ClockNanos(CLOCK_MONOTONIC_COARSE));
}

// Of threads that start and stop sessions at once, the last to finish leaves
// the settings right.
void FollowTextSession() {
  bool running = false;
  do {
    running = TextSession::IsRunning();
    if (!ProfilerOptions().sample_bytes) {
      own_tables.fields().SetInterval(
          running ? 1 : interval_outside_sessions.load(),
          ClockNanos(CLOCK_MONOTONIC));
    }
    RestartSchedule(running);
  } while (running != TextSession::IsRunning());
}

}  // namespace

constinit DumpSchedule dump_schedule;

uint64_t SampleInterval() { return own_tables.interval(); }

void SetSampleInterval(uint64_t interval) {
  if (!TextSession::IsRunning()) interval_outside_sessions.store(interval);
  own_tables.fields().SetInterval(interval, ClockNanos(CLOCK_MONOTONIC));
}

int Dump(DumpReason reason, Text* written) {
  return ProcessIsProfiled() ? WriteDump(OwnRecords(), reason, written)
                             : ENOTSUP;
}

void StartTextProfiles(std::string_view prefix, int owner_pid) {
  if (TextSession::IsRunning() ||
      !TextSession::Start(prefix, owner_pid, OwnRecords(),
                          own_tables.BeginGeneration())) {
    return;
  }
  FollowTextSession();
  thread_sampler.Restart();
}

void StopTextProfiles() {
  // Or a handler could jump out, and leave every block sampled.
  const ScopedSignalBlock block(~kSynchronousSignals);
  if (TextSession::Stop()) FollowTextSession();
}

void EncodeSessionAsText(ScratchVector<char>& out) {
  RunOnPrivateStack([&] {
    const TextSession session;
    if (session && !session.Encode(OwnRecords(), out)) out.clear();
  });
}

void EncodeHeapAsText(ScratchVector<char>& out) {
  RunOnPrivateStack([&] {
    Snapshot snapshot;
    if (TakeSnapshot(OwnRecords(), snapshot) != ReadStatus::kOk ||
        !EncodeText(snapshot, nullptr, ProfileView(snapshot), out)) {
      out.clear();
    }
  });
}

void RestartDumpSchedule() { RestartSchedule(TextSession::IsRunning()); }

void DumpIfDue(int64_t now) {
  const HeapTotals totals = own_tables.totals();
  if (!dump_schedule.IsDue(totals, now)) return;
  // Until the claim is given up, which a handler's jump would prevent.
  const ScopedSignalBlock block(~kSynchronousSignals);
  if (const std::optional<DumpReason> reason =
          dump_schedule.Claim(totals, now)) {
    Dump(*reason);
    dump_schedule.Finish(*reason, ClockNanos(CLOCK_MONOTONIC_COARSE));
  }
}

}  // namespace heapsift

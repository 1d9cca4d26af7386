// When this process writes profiles, and how finely it samples for them. All of
// it is async-signal-safe, and waits for no other thread.

#ifndef HEAPSIFT_PROFILER_RECORDER_PROFILES_H_
#define HEAPSIFT_PROFILER_RECORDER_PROFILES_H_

#include <cstdint>
#include <string_view>

#include "base/scratch.h"
#include "base/text.h"
#include "profiler/dumps/dump_reason.h"
#include "profiler/dumps/dump_schedule.h"

namespace heapsift {

// Other threads notice a change at their next sample, or within 16 MiB.
uint64_t SampleInterval();
void SetSampleInterval(uint64_t interval);

// Returns 0 or an errno value. Appends the file's path to `written`, if given.
int Dump(DumpReason reason, Text* written = nullptr);

// gperftools' heap profiler; see TextSession. The first needs a roomy stack.
void StartTextProfiles(std::string_view prefix, int owner_pid);
void StopTextProfiles();

// In gperftools' text format: the running session's profile, or the whole heap.
// `out` stays empty if there is no session, or no memory.
void EncodeSessionAsText(ScratchVector<char>& out);
void EncodeHeapAsText(ScratchVector<char>& out);

// The rest is for the recorder itself.

extern constinit DumpSchedule dump_schedule [[gnu::visibility("hidden")]];

void RestartDumpSchedule();
// Writes the profile that the schedule asks for, if any. `now` is monotonic.
void DumpIfDue(int64_t now);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_PROFILES_H_

#include "profiler/dump.h"

#include <cerrno>

#include "base/file.h"
#include "base/log.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/elf_names.h"
#include "profiler/pprof_encoder.h"
#include "profiler/process_local.h"
#include "profiler/profile_file.h"
#include "profiler/profiler.h"
#include "profiler/snapshot.h"

namespace heapsift {
namespace {

// Repeats no error, so that a periodic dump cannot fill the host's log.
void ReportOutputError(int error) {
  if (process_local.last_output_error.exchange(error) == error || error == 0) {
    return;
  }
  Log("cannot write profiles to ", Plain{ProfilerOptions().output.text}, ": ",
      ErrorText{error});
}

int WriteProfile(const ProcessIdentity& process, std::string_view reason,
                 std::string_view contents) {
  const Options& options = ProfilerOptions();
  AtomicFile file(options.output.text, contents);
  Path path;
  int error = EEXIST;
  // A process in another pid namespace, or an earlier image of this one, can
  // have the same stem.
  while (error == EEXIST) {
    path.Clear();
    AppendFileStem(process, path.Append(options.output.text, "/"));
    path.Append(".", Padded{++process_local.last_sequence, 4}, ".", reason,
                ".pb.gz");
    error = file.PublishAsNew(path.c_str());
  }
  if (error == 0 && options.verbose) Log("wrote ", Plain{path.view()});
  return error;
}

int Dump(std::string_view reason) {
  Snapshot snapshot;
  if (TakeSnapshot(ProfilerRecords(), snapshot) != SnapshotStatus::kOk) {
    return ENOMEM;
  }
  snapshot.header.process = DescribeProcess();
  ProfileView view;
  view.time_nanos = ClockNanos(CLOCK_REALTIME);
  view.monotonic_nanos = ClockNanos(CLOCK_MONOTONIC);
  view.resident_bytes = ResidentBytes();
  FrameNames names(snapshot.frames);
  if (names.failed()) return ENOMEM;
  NameOwnFrames(snapshot, names);
  ScratchVector<char> encoded;
  if (!EncodePprof(snapshot, names, view, encoded)) return ENOMEM;
  return WriteProfile(snapshot.header.process, reason, View(encoded));
}

}  // namespace

void CheckOutputDirectory() {
  ReportOutputError(PrepareDirectory(ProfilerOptions().output.text));
}

void DumpAtExit() {
  if (!process_local.took_sample.load()) return;
  RunOnPrivateStack([] { ReportOutputError(Dump("exit")); });
}

}  // namespace heapsift

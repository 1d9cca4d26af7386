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
#include "profiler/text_session.h"

namespace heapsift {
namespace {

void AppendOutputDirectory(Text& out) {
  if (!TextSessionIsRunning()) {
    out.Append(ProfilerOptions().output.text);
    return;
  }
  Path file;
  AppendTextProfilePath(0, file);
  out.Append(DirectoryName(file.view()));
}

// Repeats no error, so that a periodic dump cannot fill the host's log.
int ReportOutcome(int error) {
  if (process_local.last_output_error.exchange(error) != error && error != 0) {
    Path directory;
    AppendOutputDirectory(directory);
    Log("cannot write profiles to ", Plain{directory.view()}, ": ",
        ErrorText{error});
  }
  return error;
}

void AfterWriting(const Path& path) {
  if (ProfilerOptions().verbose) Log("wrote ", Plain{path.view()});
}

int WriteProfile(const ProcessIdentity& process, std::string_view reason,
                 std::string_view contents) {
  const char* directory = ProfilerOptions().output.text;
  AtomicFile file(directory, contents);
  Path path;
  int error = EEXIST;
  // A process in another pid namespace, or an earlier image of this one, can
  // have the same stem.
  while (error == EEXIST) {
    path.Clear();
    AppendFileStem(process, path.Append(directory, "/"));
    path.Append(".", Padded{++process_local.last_sequence, 4}, ".", reason,
                ".pb.gz");
    error = file.PublishAsNew(path.c_str());
  }
  if (error == 0) AfterWriting(path);
  return error;
}

int DumpPprof(std::string_view reason) {
  Snapshot snapshot;
  if (TakeSnapshot(ProfilerRecords(), snapshot) != SnapshotStatus::kOk)
    return ENOMEM;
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

int DumpText() {
  ScratchVector<char> encoded;
  if (!EncodeTextSession(encoded)) return ENOMEM;
  Path path;
  AppendTextProfilePath(++process_local.last_text_sequence, path);
  const int error = AtomicFile(DirectoryName(path.view()), View(encoded))
                        .PublishOver(path.c_str());
  if (error == 0) AfterWriting(path);
  return error;
}

}  // namespace

void CheckOutputDirectory() {
  Path directory;
  AppendOutputDirectory(directory);
  ReportOutcome(PrepareDirectory(directory.c_str()));
}

int Dump(std::string_view reason) {
  int error = ENOMEM;
  RunOnPrivateStack([&] {
    error =
        ReportOutcome(TextSessionIsRunning() ? DumpText() : DumpPprof(reason));
  });
  return error;
}

void DumpAtExit() {
  if (process_local.took_sample.load() || OwnsTextSession()) Dump("exit");
}

}  // namespace heapsift

#include "profiler/dumps/dump.h"

#include <bit>
#include <cerrno>
#include <optional>

#include "base/file.h"
#include "base/log.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dumps/text_session.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/profile_file.h"
#include "profiler/names/elf_names.h"
#include "profiler/process_local.h"
#include "profiler/profiler.h"
#include "profiler/snapshot/snapshot.h"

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

// One of this process's files, in a word.
struct FileId {
  uint32_t sequence;
  DumpReason reason;
  bool is_text;
  uint16_t unused;
};

void AppendPath(FileId file, const ProcessIdentity& process, Text& path) {
  if (file.is_text) return AppendTextProfilePath(file.sequence, path);
  AppendFileName(process, file.sequence, ReasonName(file.reason), "pb.gz",
                 path.Append(ProfilerOptions().output.text, "/"));
}

void RemoveOldest(FileId newest, const ProcessIdentity& process) {
  // gperftools removes nothing, and its users' scripts look for the first file.
  constexpr uint64_t kDefaultKeep = 20;
  const std::optional<uint64_t> option = ProfilerOptions().keep;
  if (option == 0U || (newest.is_text && !option)) return;
  const uint64_t oldest = process_local.kept_files.Add(
      std::bit_cast<uint64_t>(newest), option.value_or(kDefaultKeep));
  if (oldest == 0) return;
  Path path;
  AppendPath(std::bit_cast<FileId>(oldest), process, path);
  RemoveFile(path.c_str());
}

int WriteProfile(FileId id, const ProcessIdentity& process,
                 std::string_view contents, Text* written) {
  Path path;
  AppendPath(id, process, path);
  AtomicFile file(DirectoryName(path.view()), contents);
  int error = EEXIST;
  // A process in another pid namespace, or an earlier image of this one, can
  // have the same stem.
  while (error == EEXIST) {
    id.sequence = ++(id.is_text ? process_local.last_text_sequence
                                : process_local.last_sequence);
    path.Clear();
    AppendPath(id, process, path);
    error = id.is_text ? file.PublishOver(path.c_str())
                       : file.PublishAsNew(path.c_str());
  }
  if (error != 0) return error;
  if (ProfilerOptions().verbose) Log("wrote ", Plain{path.view()});
  if (written != nullptr) written->Append(path);
  RemoveOldest(id, process);
  return 0;
}

int DumpPprof(DumpReason reason, const ProcessIdentity& process,
              Text* written) {
  Snapshot snapshot;
  if (TakeSnapshot(ProfilerRecords(), snapshot) != SnapshotStatus::kOk) {
    return ENOMEM;
  }
  snapshot.header.process = process;
  FrameNames names(snapshot.frames);
  if (names.failed()) return ENOMEM;
  NameOwnFrames(snapshot, names);
  const auto write = [&](DumpReason as) {
    ProfileView view;
    view.at_peak = as == DumpReason::kPeak;
    view.time_nanos = ClockNanos(CLOCK_REALTIME);
    view.monotonic_nanos = ClockNanos(CLOCK_MONOTONIC);
    view.resident_bytes = ResidentBytes();
    ScratchVector<char> encoded;
    if (!EncodePprof(snapshot, names, view, encoded)) return ENOMEM;
    return WriteProfile({0, as, false, 0}, process, View(encoded), written);
  };
  // First, so that the exit profile is the newest, and the last to be removed.
  if (reason == DumpReason::kExit) write(DumpReason::kPeak);
  return write(reason);
}

int DumpText(DumpReason reason, const ProcessIdentity& process, Text* written) {
  ScratchVector<char> encoded;
  if (!EncodeTextSession(encoded)) return ENOMEM;
  return WriteProfile({0, reason, true, 0}, process, View(encoded), written);
}

}  // namespace

void CheckOutputDirectory() {
  Path directory;
  AppendOutputDirectory(directory);
  ReportOutcome(PrepareDirectory(directory.c_str()));
}

int Dump(DumpReason reason, Text* written) {
  if (!ProcessIsProfiled()) return ENOTSUP;
  int error = ENOMEM;
  RunOnPrivateStack([&] {
    const auto dump = TextSessionIsRunning() ? DumpText : DumpPprof;
    error = ReportOutcome(dump(reason, DescribeProcess(), written));
  });
  return error;
}

void DumpAtExit() {
  if (process_local.took_sample.load() || OwnsTextSession()) {
    Dump(DumpReason::kExit);
  }
}

}  // namespace heapsift

#include "profiler/dumps/dump.h"

#include <bit>
#include <cerrno>
#include <optional>

#include "base/file.h"
#include "base/log.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "profiler/dumps/kept_files.h"
#include "profiler/dumps/text_session.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/profile_file.h"
#include "profiler/names/elf_names.h"
#include "profiler/process/confinement.h"
#include "profiler/process/identity.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "profiler/snapshot/take_snapshot.h"

namespace heapsift {
namespace {

struct Output {
  std::atomic<int> last_error;
  KeptFiles kept_files;
};

constinit WipedOnFork<Output> output;

// One of this process's files, in a word.
struct FileId {
  uint32_t sequence;
  DumpReason reason;
  bool is_text;
  uint16_t unused;
};

// Where this process's profiles go, and in which format, as of its making.
class Dumper {
 public:
  int Dump(const ByteSource& records, DumpReason reason, Text* written) const {
    int error = EPERM;
    if (MayWriteFiles()) {
      error = session_ ? DumpText(records, reason, written)
                       : DumpPprof(records, reason, written);
    }
    // In a jail that is to be expected, and the ledger has the profile.
    return reason == DumpReason::kExit && HasChangedRoot() ? error
                                                           : Report(error);
  }

  void CheckDirectory() const { Report(PrepareDirectory(directory())); }

 private:
  Directory directory() const {
    return session_ ? session_.directory()
                    : DirectoryToWriteIn(ProfilerOptions().output);
  }
  void AppendPath(FileId file, Text& path) const;
  int Report(int error) const;
  void RemoveOldest(FileId newest) const;
  int Write(DumpReason reason, std::string_view contents, Text* written) const;
  int DumpPprof(const ByteSource& records, DumpReason reason,
                Text* written) const;
  int DumpText(const ByteSource& records, DumpReason reason,
               Text* written) const;

  TextSession session_;
  ProcessIdentity process_ = DescribeProcess();
};

void Dumper::AppendPath(FileId file, Text& path) const {
  if (file.is_text) return session_.AppendPath(file.sequence, path);
  AppendFileName(process_, file.sequence, ReasonName(file.reason), "pb.gz",
                 path.Append(ProfilerOptions().output.text, "/"));
}

// Repeats no error, so that a periodic dump cannot fill the host's log.
int Dumper::Report(int error) const {
  if (output->last_error.exchange(error) != error && error != 0) {
    Log("cannot write profiles to ", Plain{directory().path}, ": ",
        ErrorText{error});
  }
  return error;
}

void Dumper::RemoveOldest(FileId newest) const {
  // gperftools removes nothing, and its users' scripts look for the first file.
  constexpr uint64_t kDefaultKeep = 20;
  const std::optional<uint64_t> option = ProfilerOptions().keep;
  if (option == 0U || (newest.is_text && !option)) return;
  const auto oldest = std::bit_cast<FileId>(output->kept_files.Add(
      std::bit_cast<uint64_t>(newest), option.value_or(kDefaultKeep)));
  // A session that has stopped takes its prefix with it.
  if (oldest.sequence == 0 || (oldest.is_text && !session_)) return;
  Path path;
  AppendPath(oldest, path);
  RemoveFile(path.c_str());
}

int Dumper::Write(DumpReason reason, std::string_view contents,
                  Text* written) const {
  FileId id = {0, reason, static_cast<bool>(session_), 0};
  const auto append_next_path = [&](Text& path) {
    id.sequence = session_ ? TextSession::NextSequence() : NextFileSequence();
    AppendPath(id, path);
  };
  AtomicFile file(directory(), contents);
  Path path;
  if (session_) append_next_path(path);
  const int error = session_ ? file.PublishOver(path.c_str())
                             : file.PublishUnderNewName(append_next_path, path);
  if (error != 0) return error;
  if (ProfilerOptions().verbose) Log("wrote ", Plain{path.view()});
  if (written != nullptr) written->Append(path);
  RemoveOldest(id);
  return 0;
}

int Dumper::DumpPprof(const ByteSource& records, DumpReason reason,
                      Text* written) const {
  Snapshot snapshot;
  if (TakeSnapshot(records, snapshot) != ReadStatus::kOk) return ENOMEM;
  snapshot.header.process = process_;
  FrameNames names(snapshot.frames);
  if (names.failed()) return ENOMEM;
  NameOwnFrames(snapshot, names);
  const auto write = [&](DumpReason as) {
    ProfileView view(snapshot);
    view.at_peak = as == DumpReason::kPeak;
    view.time_nanos = ClockNanos(CLOCK_REALTIME);
    view.monotonic_nanos = ClockNanos(CLOCK_MONOTONIC);
    view.resident_bytes = ResidentBytes();
    ScratchVector<char> encoded;
    if (!EncodePprof(snapshot, names, view, encoded)) return ENOMEM;
    return Write(as, View(encoded), written);
  };
  // First, so that the exit profile is the newest, and the last to be removed.
  if (reason == DumpReason::kExit) write(DumpReason::kPeak);
  return write(reason);
}

int Dumper::DumpText(const ByteSource& records, DumpReason reason,
                     Text* written) const {
  ScratchVector<char> encoded;
  if (!session_.Encode(records, encoded)) return ENOMEM;
  return Write(reason, View(encoded), written);
}

}  // namespace

void CheckOutputDirectory() { Dumper().CheckDirectory(); }

int WriteDump(const ByteSource& records, DumpReason reason, Text* written) {
  int error = ENOMEM;
  RunOnPrivateStack([&] { error = Dumper().Dump(records, reason, written); });
  return error;
}

}  // namespace heapsift

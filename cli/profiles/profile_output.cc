#include "cli/profiles/profile_output.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/parse.h"
#include "base/system.h"
#include "cli/ledgers/files.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

uint64_t LastSequence(const std::string& directory, std::string_view prefix) {
  uint64_t last = 0;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    if (!name.starts_with(prefix)) return;
    name.remove_prefix(prefix.size());
    last = std::max(last, ParseCount(TakeUntil(name, '.')).value_or(0));
  });
  return last;
}

}  // namespace

ProfileView MakeProfileView(const LedgerFile& ledger,
                            const Snapshot& snapshot) {
  return MakeProfileView(snapshot.header, ledger.live(),
                         ledger.MonotonicNow(snapshot.header),
                         ledger.resident_bytes());
}

ProfileView MakeProfileView(const LedgerHeader& header, bool live,
                            int64_t now_nanos, uint64_t resident_bytes) {
  ProfileView view;
  view.monotonic_nanos = now_nanos;
  if (live) {
    view.time_nanos = ClockNanos(CLOCK_REALTIME);
    view.resident_bytes = resident_bytes;
    return view;
  }
  // Unsigned, since a ledger may claim any times.
  const ProcessIdentity& process = header.process;
  view.time_nanos =
      static_cast<int64_t>(static_cast<uint64_t>(view.monotonic_nanos) -
                           process.start_monotonic_nanos + process.start_nanos);
  view.note = "ended: this is the heap that the process left";
  return view;
}

absl::StatusOr<std::string> EncodeProfile(const LedgerFile& ledger,
                                          const Snapshot& snapshot,
                                          const ProfileView& view,
                                          Symbolizer& symbolizer) {
  FrameNames names(snapshot.frames);
  if (!names.failed()) {
    symbolizer.NameFrames(ledger, snapshot, names);
    ScratchVector<char> encoded;
    if (EncodePprof(snapshot, names, view, encoded)) {
      return std::string(View(encoded));
    }
  }
  return absl::ResourceExhaustedError("not enough memory to encode " +
                                      ledger.path());
}

absl::StatusOr<std::string> WriteIntoDirectory(Directory place,
                                               const ProcessIdentity& process,
                                               const std::string& reason,
                                               const std::string& profile,
                                               AtomicFile::Readers readers) {
  const std::string directory(place.path);
  Path prefix;
  AppendFileStem(process, prefix);
  prefix.Append(".");
  uint64_t sequence = LastSequence(directory, prefix.view());
  const fs::path shown = fs::path(directory == "." ? "" : directory) / "";
  Path path;
  const int error =
      AtomicFile(place, profile, readers)
          .PublishUnderNewName(
              [&](Text& next) {
                AppendFileName(process, ++sequence, reason, "pb.gz",
                               next.Append(shown.native()));
              },
              path);
  const std::string name(path.view());
  if (error != 0) return SystemError("cannot write " + name, error);
  return name;
}

absl::Status WriteToPath(const std::string& path, const std::string& profile,
                         AtomicFile::Readers readers) {
  std::error_code unresolved;
  const fs::file_status status = fs::status(path, unresolved);
  // A link such as /dev/stdout must not itself be replaced.
  const fs::path target = fs::exists(status) ? fs::canonical(path, unresolved)
                                             : fs::absolute(path, unresolved);
  if (IsLedgerName(target.filename().native())) {
    return absl::InvalidArgumentError(
        "will not write a profile over the ledger " + path);
  }
  int error = 0;
  if (fs::exists(status) && (!fs::is_regular_file(status) || unresolved)) {
    const File file = File::Open(path.c_str(), O_WRONLY | O_TRUNC | O_NOCTTY);
    error = file.ok() ? WriteAll(file.fd(), profile) : file.error();
  } else if (unresolved) {
    error = unresolved.value();
  } else {
    error = AtomicFile({target.parent_path().native()}, profile, readers)
                .PublishOver(target.c_str());
  }
  return error == 0 ? absl::OkStatus()
                    : SystemError("cannot write " + path, error);
}

}  // namespace heapsift::cli

#include "cli/sources/ledger_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/byte_source.h"
#include "base/system.h"
#include "cli/system/files.h"
#include "cli/text.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

absl::Status Explain(ReadStatus status, const std::string& path,
                     const LedgerHeader& header) {
  switch (status) {
    case ReadStatus::kOk:
      return absl::OkStatus();
    case ReadStatus::kBlank:
    case ReadStatus::kNotALedger:
      return absl::DataLossError(path + " is not a ledger");
    case ReadStatus::kNewerFormat:
      return absl::UnimplementedError(absl::StrCat(
          path, " has a newer format (version ", header.version,
          ") than this heapsift reads (", kNewestLedgerVersion,
          "); use the heapsift that came with the process's library"));
    case ReadStatus::kTruncated:
      return absl::DataLossError(path + " is truncated");
    case ReadStatus::kNoMemory:
      return absl::ResourceExhaustedError("not enough memory to read " + path);
    case ReadStatus::kCorrupt:
      break;
  }
  return absl::DataLossError(path + " is corrupt");
}

bool ProcessMaps(pid_t pid, const File& file, const std::string& path) {
  return std::ranges::any_of(ReadAreas(pid).value_or(std::vector<Area>()),
                             [&](const Area& area) {
                               return BaseName(area.name) == BaseName(path) &&
                                      IsMappedFile(file, area);
                             });
}

}  // namespace

absl::StatusOr<LedgerFile> LedgerFile::Adopt(File file, std::string path,
                                             pid_t mapped_by) {
  LedgerFile ledger;
  LedgerHeader& header = ledger.header_;
  ReadStatus read = ReadLedgerHeader(FileSource(file), header);
  struct stat status {};
  if (!file.Stat(status)) read = ReadStatus::kTruncated;
  const bool is_blank =
      read == ReadStatus::kBlank || std::cmp_less(status.st_size, kWordSize);
  if (is_blank && IsLedgerName(BaseName(path))) {
    return absl::FailedPreconditionError(
        path +
        " is blank: it is truncated, or its process has not written it yet");
  }
  if (read == ReadStatus::kOk && std::cmp_greater(header.end, status.st_size)) {
    read = ReadStatus::kTruncated;
  }
  if (read != ReadStatus::kOk) return Explain(read, path, header);
  ledger.file_ = std::move(file);
  ledger.path_ = std::move(path);
  ledger.owner_ = {status.st_uid, status.st_gid};
  ledger.file_id_ = {status.st_dev, status.st_ino};
  ledger.mapped_by_ = mapped_by;
  return ledger;
}

LedgerHeader LedgerFile::PresentHeader() const {
  LedgerHeader header;
  return ReadLedgerHeader(FileSource(file_), header) == ReadStatus::kOk
             ? header
             : header_;
}

std::string LedgerFile::program() const {
  return PlainText(header_.process.program);
}

uint64_t LedgerFile::pid() const {
  return mapped_by_ != 0 ? mapped_by_ : header_.process.pid;
}

LedgerIdentity LedgerFile::identity() const {
  return {file_id_.first, file_id_.second, owner_.id, header_.process.pid,
          header_.process.start_nanos};
}

bool LedgerFile::live() const {
  // The second test is for file systems on which a mapping keeps no lock.
  return LedgerIsLive(file_, header_) ||
         (mapped_by_ != 0 && ProcessMaps(mapped_by_, file_, path_));
}

uint64_t LedgerFile::resident_bytes() const {
  return running_pid() != 0 ? ResidenceOf(ProcDirectory(mapped_by_)).bytes : 0;
}

int64_t LedgerFile::MonotonicNow(const LedgerHeader& header) const {
  if (!live()) {
    return std::max({header.LastEventMonotonicNanos(),
                     header.process.start_monotonic_nanos, int64_t{0}});
  }
  const int64_t now = ClockNanos(CLOCK_MONOTONIC);
  if (mapped_by_ == 0) return now;
  return now - MonotonicOffsetNanos("/proc/self") +
         MonotonicOffsetNanos(ProcDirectory(mapped_by_));
}

absl::Status LedgerFile::TakeSnapshot(Snapshot& snapshot,
                                      SnapshotScope scope) const {
  const ReadStatus status =
      heapsift::TakeSnapshot(FileSource(file_), snapshot, scope);
  return Explain(status, path_, snapshot.header);
}

absl::Status LedgerFile::SetInterval(uint64_t sample_bytes) const {
  if (!live()) {
    return absl::FailedPreconditionError(
        absl::StrCat("process ", pid(), " has ended"));
  }
  const File writable = Reopen(file_, O_WRONLY);
  if (!writable.ok()) {
    return SystemError("cannot write to " + path_, writable.error());
  }
  constexpr size_t kOffset = offsetof(Preamble, control);
  static_assert(kOffset % kWordSize == 0);
  uint64_t word = 0;
  if (!FileSource(file_).ReadObject(kOffset, word)) {
    return Explain(ReadStatus::kTruncated, path_, header_);
  }
  word = MakeControlWord(sample_bytes, word);
  if (pwrite(writable.fd(), &word, sizeof word, kOffset) != sizeof word) {
    return SystemError("cannot write to " + path_, errno);
  }
  return absl::OkStatus();
}

}  // namespace heapsift::cli

#include "profiler/process/memory_status.h"

#include <algorithm>
#include <cerrno>

#include "base/brief_read.h"
#include "base/launcher.h"
#include "base/parse.h"
#include "base/system.h"
#include "base/text.h"

namespace heapsift {
namespace {

// Of a value such as "\t  1234 kB".
uint64_t Kibibytes(std::string_view value) {
  return ParseCount(TakeUntil(value, 'k')).value_or(0) << 10;
}

// Before Linux 4.5, only this file tells anonymous pages from the rest.
int AddAnonymousBytes(const char* statm, absl::Span<char> buffer,
                      uint64_t& bytes) {
  return ReadLinesBriefly(statm, buffer, [&](std::string_view line) {
    TakeUntil(line, ' ');
    const uint64_t resident = ParseCount(TakeUntil(line, ' ')).value_or(0);
    const uint64_t of_files = ParseCount(TakeUntil(line, ' ')).value_or(0);
    bytes += (resident - std::min(resident, of_files)) * RealPageSize();
    return false;
  });
}

}  // namespace

int MemoryStatusReader::Read(std::string_view proc, absl::Span<char> buffer,
                             MemoryStatus& status) {
  while (true) {
    const int error = ReadFromSource(proc, buffer, status);
    if (error == ENODATA && source_ == Source::kMainThread) {
      source_ = Source::kOwnThread;
    } else if (error == ENOENT && source_ == Source::kOwnThread &&
               !MayBeUnderLaunchersFilter()) {
      // Linux is older than 3.17. A launcher need not allow gettid.
      source_ = Source::kOwnThreadById;
    } else {
      return error;
    }
  }
}

int MemoryStatusReader::ReadFromSource(std::string_view proc,
                                       absl::Span<char> buffer,
                                       MemoryStatus& status) const {
  TextBuffer<48> path;
  const auto path_of = [&](std::string_view file) {
    path.Clear();
    path.Append(proc, source_ == Source::kOwnThread ? "/thread-self" : "/self");
    if (source_ == Source::kOwnThreadById) path.Append("/task/", ThreadId());
    return path.Append("/", file).c_str();
  };
  status = {};
  bool has_parts = false;
  const int error =
      ReadLinesBriefly(path_of("status"), buffer, [&](std::string_view line) {
        const std::string_view key = TakeUntil(line, ':');
        if (key == "VmRSS") status.resident = Kibibytes(line);
        if (key == "VmHWM") status.peak_resident = Kibibytes(line);
        if (key == "RssAnon" || key == "RssShmem" || key == "VmSwap") {
          status.held += Kibibytes(line);
        }
        if (key == "RssShmem") status.shared = Kibibytes(line);
        has_parts |= key == "RssAnon";
        if (key != "Threads") return true;
        status.threads = ParseCount(line).value_or(0);
        return false;
      });
  if (error != 0) return error;
  if (status.resident == 0) return ENODATA;
  // The kernel goes on counting a main thread that has exited.
  if (source_ != Source::kMainThread && status.threads > 1) --status.threads;
  return has_parts ? 0
                   : AddAnonymousBytes(path_of("statm"), buffer, status.held);
}

}  // namespace heapsift

// Names and writes profile files.

#ifndef HEAPSIFT_PROFILER_ENCODERS_PROFILE_FILE_H_
#define HEAPSIFT_PROFILER_ENCODERS_PROFILE_FILE_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "profiler/format/header.h"

namespace heapsift {

// "<program>.<pid>.<start time>", which begins all of a process's file names.
void AppendFileStem(const ProcessIdentity& process, Text& out);
// "<stem>.<sequence>.<kind>.<extension>"
void AppendFileName(const ProcessIdentity& process, uint64_t sequence,
                    std::string_view kind, std::string_view extension,
                    Text& out);

// A file that appears whole or not at all.
class AtomicFile {
 public:
  // A profile shows a process's addresses and labels, so only a file that a
  // command such as `heapsift dump` was asked for is left to the umask.
  enum class Readers : uint8_t { kOwner, kByUmask };

  // Writes `contents` under a temporary name in `directory`.
  AtomicFile(Directory directory, std::string_view contents,
             Readers readers = Readers::kOwner);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Both give the file its name, and return 0 or an errno value.
  int PublishOver(const char* path);
  // Takes the first path from `append_next_path` that is free, and leaves it in
  // `path`. A process in another pid namespace, or an earlier image of this
  // one, can have the same stem.
  int PublishUnderNewName(absl::FunctionRef<void(Text&)> append_next_path,
                          Text& path);

 private:
  int PublishAsNew(const char* path);

  Path temporary_;
  int error_ = 0;
};

// 0 if a file could be created in `directory`.
int PrepareDirectory(Directory directory);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PROFILE_FILE_H_

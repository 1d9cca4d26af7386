// Names the frames of another process, from symbol tables, DWARF and perf maps.

#ifndef HEAPSIFT_CLI_SYMBOLS_SYMBOLIZER_H_
#define HEAPSIFT_CLI_SYMBOLS_SYMBOLIZER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "cli/symbols/module_files.h"
#include "cli/system/users.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

class ModuleFiles;

// The process whose frames are named.
struct Host {
  pid_t pid = 0;  // As we see it; 0 unless it is running.
  User owner;     // Of its ledger.
};

// What the names are for.
enum class Naming : uint8_t {
  kAnalysis,  // A capture then gets its calls, and wrappers are looked for.
  kPprof,
  kScrapers,  // Every frame gets a readable name.
};

struct SymbolizerOptions {
  Naming naming = Naming::kAnalysis;
  // Adds files, lines and inlined frames to the function names.
  bool dwarf = true;
  // For analysis, scans each module's code for the callers of its functions.
  bool counts_callers = true;
  DebugSearch search = {};
  // If set, hears of each module that is about to be read, and of each that
  // lacks names or lines for a cause that the user can mend.
  std::function<void(const std::string& message)> progress = {};
  std::function<void(const std::string& message)> warn = {};
};

// Keep one to reuse its open files, which are bounded in number. It serves any
// number of processes, but one thread at a time.
class Symbolizer {
 public:
  explicit Symbolizer(SymbolizerOptions options = {});
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  // Names what it can of `names`, which holds frames of `snapshot` and must not
  // have failed. Function names are mangled.
  void NameFrames(const Host& host, const Snapshot& snapshot,
                  FrameNames& names);

  // For a profile file, which has no load addresses. Adds names and lines to
  // the frames of modules whose files are here.
  void AddLines(const Snapshot& snapshot, FrameNames& names);

  // The function that holds each address of the process; empty if unknown.
  // Each call reads whole symbol tables, so pass all addresses at once.
  std::vector<std::string> NameAddresses(const Host& host,
                                         const Snapshot& snapshot,
                                         absl::Span<const uint64_t> addresses);

  // Null if no file of the right build can be found.
  std::shared_ptr<ModuleFiles> FilesOf(const Host& host,
                                       const Snapshot::Module& module,
                                       const std::string& path,
                                       std::string& cause);

 private:
  void WarnOnce(const std::string& message);
  void Name(ModuleFiles& files, const Snapshot& snapshot,
            const Snapshot::Module& module, FrameNames& names);

  SymbolizerOptions options_;
  std::set<std::string> warned_;
  std::map<std::string, std::shared_ptr<ModuleFiles>> files_by_build_;
};

// Tells ledgers apart when a pid is reused or a process executes a new program:
// by device, inode, owner, pid and start. A header alone will not do, since
// another user can copy one.
using LedgerIdentity = std::tuple<uint64_t, uint64_t, uid_t, uint64_t, int64_t>;

// Names each frame of a process once, however often its profile is read.
// Thread-safe. A profile with no new frame never waits for the symbolizer.
class NameCache {
 public:
  using Names = std::shared_ptr<const FrameNames>;

  explicit NameCache(SymbolizerOptions options)
      : naming_(options.naming),
        uses_dwarf_(options.dwarf),
        symbolizer_(std::move(options)) {}

  Naming naming() const { return naming_; }
  bool uses_dwarf() const { return uses_dwarf_; }

  // `frames` are some of the snapshot's.
  absl::StatusOr<Names> NameFrames(const LedgerIdentity& ledger,
                                   const Host& host, const Snapshot& snapshot,
                                   absl::Span<const Frame> frames);
  // As Symbolizer::AddLines.
  void AddLines(const Snapshot& snapshot, FrameNames& names);
  // As Symbolizer::NameAddresses.
  std::vector<std::string> NameAddresses(const Host& host,
                                         const Snapshot& snapshot,
                                         absl::Span<const uint64_t> addresses);

  // As Symbolizer::FilesOf. No other thread may use this cache while the files
  // are in use.
  std::shared_ptr<ModuleFiles> FilesOf(const Host& host,
                                       const Snapshot::Module& module,
                                       const std::string& path);

 private:
  struct Entry {
    Names names;
    uint64_t last_use = 0;
  };

  // Null if there is nothing for the ledger.
  Names Recall(const LedgerIdentity& ledger);
  void Remember(const LedgerIdentity& ledger, Names names);

  const Naming naming_;
  const bool uses_dwarf_;
  absl::Mutex symbolizer_mutex_;
  Symbolizer symbolizer_ ABSL_GUARDED_BY(symbolizer_mutex_);

  absl::Mutex entries_mutex_;
  std::map<LedgerIdentity, Entry> entries_ ABSL_GUARDED_BY(entries_mutex_);
  size_t frames_ ABSL_GUARDED_BY(entries_mutex_) = 0;
  uint64_t uses_ ABSL_GUARDED_BY(entries_mutex_) = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_SYMBOLIZER_H_

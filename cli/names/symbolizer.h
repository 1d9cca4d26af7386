// Names the frames of another process, from symbol tables, DWARF and perf maps.

#ifndef HEAPSIFT_CLI_NAMES_SYMBOLIZER_H_
#define HEAPSIFT_CLI_NAMES_SYMBOLIZER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/names/debug_search.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

class ModuleFiles;

struct SymbolizerOptions {
  // Adds files, lines and inlined frames to the function names.
  bool dwarf = true;
  // Gives every frame a readable name, as scrapers need.
  bool readable = false;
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
  void NameFrames(const LedgerFile& ledger, const Snapshot& snapshot,
                  FrameNames& names);

  // For a profile file, which has no load addresses. Adds names and lines to
  // the frames of modules whose files are here.
  void AddLines(const Snapshot& snapshot, FrameNames& names);

  // The function that holds each address of the process; empty if unknown.
  // Each call reads whole symbol tables, so pass all addresses at once.
  std::vector<std::string> NameAddresses(const LedgerFile& ledger,
                                         const Snapshot& snapshot,
                                         absl::Span<const uint64_t> addresses);

 private:
  void WarnOnce(const std::string& message);
  void Name(ModuleFiles& files, const Snapshot& snapshot,
            const Snapshot::Module& module, FrameNames& names);
  // Null if no file of the right build can be found.
  ModuleFiles* FilesOf(pid_t pid, const User& owner, const Snapshot& snapshot,
                       const Snapshot::Module& module, std::string& cause);

  SymbolizerOptions options_;
  std::set<std::string> warned_;
  std::map<std::string, std::unique_ptr<ModuleFiles>> files_by_build_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_NAMES_SYMBOLIZER_H_

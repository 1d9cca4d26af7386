// Loads the library into a running process, or refuses and leaves it as it was.
//
//   1. host_code.h reads what the process runs, and stops nothing.
//   2. One thread at a time is stopped, until safe_point.h finds one that holds
//      no lock that we need. Each of the others is let go at once.
//   3. That thread makes a memfd, which we fill, and maps it. It then runs the
//      library's entry point, which profiler/format/attach_protocol.h
//      describes.
//   4. It gets its registers back, and goes on with any call that it was in.
//
// If we die at any point, the thread finds its own way back by a signal frame.

#ifndef HEAPSIFT_CLI_ATTACH_INJECT_H_
#define HEAPSIFT_CLI_ATTACH_INJECT_H_

#include <sys/types.h>

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/system/programs.h"
#include "profiler/format/version2.h"

namespace heapsift::cli {

struct Injection {
  pid_t pid = 0;
  std::string library;  // Its path.
  Variables variables;
  std::string ledger_directory;  // As the process sees it.
  v2::Descent descent = {};
  // Asked before each stop. Once a thread has been borrowed, the work goes on.
  std::function<bool()> is_wanted;
};

struct Injected {
  double pause_seconds = 0;  // Of the borrowed thread.
  bool has_ledger = false;
};

// An error is the cause and what to do, to follow "cannot attach to PID: ". The
// caller must have blocked SIGCHLD, and should exit soon, which lets go of a
// thread that did not stop in time.
absl::StatusOr<Injected> Inject(const Injection& injection);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_INJECT_H_

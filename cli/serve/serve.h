// `heapsift serve`: Go's /debug/pprof routes for processes that have no server.

#ifndef HEAPSIFT_CLI_SERVE_SERVE_H_
#define HEAPSIFT_CLI_SERVE_SERVE_H_

#include <string>

namespace heapsift::cli {

struct ServeOptions {
  // PID or LEDGER, positional. Empty serves every profiled process by ?pid=.
  std::string target;
  // --listen HOST:PORT. Port 0 picks a free one.
  std::string listen;
  // --ledger-dir DIR. Empty for the default.
  std::string ledger_dir;
};

// Serves until SIGINT or SIGTERM. Returns the exit status.
int Serve(const ServeOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_SERVE_H_

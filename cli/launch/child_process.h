// Runs a command as if it had been started directly.

#ifndef HEAPSIFT_CLI_LAUNCH_CHILD_PROCESS_H_
#define HEAPSIFT_CLI_LAUNCH_CHILD_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "cli/system/programs.h"

namespace heapsift::cli {

struct ChildResult {
  int start_error = 0;  // An errno value, if the command never ran.
  int signal = 0;       // The signal that killed it, if any.
  int status = 0;       // As a shell reports it: also 126, 127 or 128 + signal.
  uid_t user = 0;       // Its real user when it ended.
  pid_t pid = 0;
};

// Has work to do while the child runs.
class Attendant {
 public:
  virtual ~Attendant() = default;

  virtual void Begin(pid_t child) = 0;
  // Serve is called whenever this can be read.
  virtual int fd() const = 0;
  virtual void Serve() = 0;
};

// Runs `command` with `variables` added to the environment and waits for it,
// forwarding signals. It inherits our signal mask and ignored signals. The
// caller must have no other thread. `attendant` may be null.
ChildResult RunChild(std::vector<std::string> command,
                     const Variables& variables, Attendant* attendant);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_CHILD_PROCESS_H_

// A listening TCP socket.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_LISTENER_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_LISTENER_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/commands/serve/request.h"

namespace heapsift::cli {

// Returns the socket, which the caller must close.
absl::StatusOr<int> Listen(const ListenAddress& address);

// The numeric address of our end of a socket; empty if unknown.
ListenAddress LocalAddress(int socket);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_LISTENER_H_

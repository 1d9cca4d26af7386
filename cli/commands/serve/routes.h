// Maps URLs to answers, and errors to what pprof prints.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_ROUTES_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_ROUTES_H_

#include "cli/commands/serve/processes.h"
#include "cli/commands/serve/profiles.h"

namespace httplib {
class Server;
}

namespace heapsift::cli {

// `processes` and `profiles` must outlive `server`. A server `on_loopback`
// answers only to localhost and to IP addresses.
void AddRoutes(httplib::Server& server, Processes& processes,
               Profiles& profiles, bool on_loopback);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_ROUTES_H_

// Maps URLs to answers, and errors to what pprof prints.

#ifndef HEAPSIFT_CLI_SERVE_ROUTES_H_
#define HEAPSIFT_CLI_SERVE_ROUTES_H_

#include "cli/serve/http.h"
#include "cli/serve/processes.h"
#include "cli/serve/profiles.h"

namespace heapsift::cli {

// `processes` and `profiles` must outlive the handler. A server `on_loopback`
// answers only to localhost and to IP addresses.
HttpHandler MakeRoutes(Processes& processes, Profiles& profiles,
                       bool on_loopback);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_ROUTES_H_

// Lists the processes on offer, for people and for scrapers.

#ifndef HEAPSIFT_CLI_COMMANDS_SERVE_LISTINGS_H_
#define HEAPSIFT_CLI_COMMANDS_SERVE_LISTINGS_H_

#include <string>
#include <vector>

#include "cli/ledgers/listing.h"

namespace heapsift::cli {

// An HTML page that links to each process's profiles.
std::string IndexPage(const std::vector<ListedProcess>& processes);

// The live processes that have a ledger, in the JSON of Prometheus's HTTP
// service discovery. `address` is the HOST:PORT at which the scraper reaches
// this server.
std::string DiscoveryTargets(const std::vector<ListedProcess>& processes,
                             const std::string& address);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SERVE_LISTINGS_H_

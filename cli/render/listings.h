// Lists of processes, for people, scripts, scrapers and Prometheus.

#ifndef HEAPSIFT_CLI_RENDER_LISTINGS_H_
#define HEAPSIFT_CLI_RENDER_LISTINGS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/sources/listing.h"

namespace heapsift::cli {

// What `heapsift ps` prints.
std::string ProcessTable(const std::vector<ListedProcess>& processes);
std::string ProcessesAsJson(const std::vector<ListedProcess>& processes);

// An HTML page that links to each process's profiles.
std::string IndexPage(const std::vector<ListedProcess>& processes,
                      uint64_t most_seconds);

// The live processes that have a ledger, in the JSON of Prometheus's HTTP
// service discovery. `address` is the HOST:PORT at which the scraper reaches
// this server.
std::string DiscoveryTargets(const std::vector<ListedProcess>& processes,
                             const std::string& address);

struct WatchedProcess {
  ListedProcess process;
  std::optional<double> growth_per_second = {};
  std::optional<double> seconds_to_limit = {};
};

// Of `all`, only those that were killed count.
std::string FormatMetrics(const std::vector<WatchedProcess>& live,
                          const std::vector<ListedProcess>& all);

// How many live processes and ledgers those leave out.
std::string FormatOmissions(size_t processes, size_t ledgers);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_LISTINGS_H_

// Groups a profile's samples into allocation sites.

#ifndef HEAPSIFT_CLI_PROFILES_SITES_H_
#define HEAPSIFT_CLI_PROFILES_SITES_H_

#include <string>
#include <vector>

#include "cli/profiles/profile_reader.h"

namespace heapsift::cli {

// A function that allocates, with its nearest callers. The function alone
// would often be one wrapper, such as zmalloc, for the whole program.
struct Site {
  std::vector<std::string> frames;  // Printable, leaf first, never empty.
  double bytes = 0;
};

struct SiteRanking {
  double total_bytes = 0;     // Of all sites, listed or not.
  std::vector<Site> largest;  // Largest first, none of zero bytes.
};

// Ranks the sites of `profile` by one value of its samples.
SiteRanking RankSites(const Profile& profile, int64_t Profile::Sample::*value,
                      size_t max_sites);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_SITES_H_

// Where else to look for the files that name a module.

#ifndef HEAPSIFT_CLI_NAMES_DEBUG_SEARCH_H_
#define HEAPSIFT_CLI_NAMES_DEBUG_SEARCH_H_

#include <string>

namespace heapsift::cli {

struct DebugSearch {
  std::string sysroot;      // Empty for none.
  bool debuginfod = false;  // It is the only use of a network.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_NAMES_DEBUG_SEARCH_H_

// Fits an explanation on one screen, for `heapsift why`.

#ifndef HEAPSIFT_CLI_RENDER_WHY_H_
#define HEAPSIFT_CLI_RENDER_WHY_H_

#include <cstddef>
#include <string>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

struct Page {
  size_t width = 120;
  size_t height = 23;
  // If not, each sentence keeps to one line, where grep can find it.
  bool wraps = false;
};

// `target` is as in Context.
std::string LayOut(const Explanation& explanation, const std::string& target,
                   const Page& page);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_WHY_H_

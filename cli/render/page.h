// What `why` says, as one web page that needs no network. page/data.d.ts gives
// the shape of the JSON that it draws.

#ifndef HEAPSIFT_CLI_RENDER_PAGE_H_
#define HEAPSIFT_CLI_RENDER_PAGE_H_

#include <cstdint>
#include <string>

#include "cli/analysis/comparison.h"
#include "cli/analysis/explanation.h"
#include "cli/render/json.h"

namespace heapsift::cli {

struct PageOptions {
  const Comparison* comparison = nullptr;  // Whose new side is explained.
  std::string target = {};                 // As in Context.
  int64_t time_nanos = 0;                  // The present, since 1970.
};

Json PageData(const Explanation& explanation, const PageOptions& options);
std::string FormatPage(const Json& data);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_PAGE_H_

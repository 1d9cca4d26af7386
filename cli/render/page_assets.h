// The files of the page, which the build embeds.

#ifndef HEAPSIFT_CLI_RENDER_PAGE_ASSETS_H_
#define HEAPSIFT_CLI_RENDER_PAGE_ASSETS_H_

#include <string_view>

namespace heapsift::cli {

// It has the marks @STYLE@, @D3@, @DATA@ and @SCRIPT@.
extern const std::string_view kPageHtml;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;
extern const std::string_view kD3;

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_PAGE_ASSETS_H_

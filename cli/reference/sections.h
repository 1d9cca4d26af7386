// The generated sections of each kind of file, by the names in their markers.

#ifndef HEAPSIFT_CLI_REFERENCE_SECTIONS_H_
#define HEAPSIFT_CLI_REFERENCE_SECTIONS_H_

#include <map>
#include <string>

namespace heapsift::cli::reference {

// Each text ends with a newline.
using Sections = std::map<std::string, std::string>;

Sections CompletionSections();
Sections ManPageSections();
Sections MarkdownSections();

}  // namespace heapsift::cli::reference

#endif  // HEAPSIFT_CLI_REFERENCE_SECTIONS_H_

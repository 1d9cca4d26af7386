// Copies a file from stdin to stdout, and rewrites whatever lies between a line
// with "BEGIN GENERATED name" and one with "END GENERATED".
// usage: generate_reference completion|man|markdown

#include <iostream>
#include <string>
#include <string_view>

#include "cli/reference/sections.h"

namespace heapsift::cli::reference {
namespace {

constexpr std::string_view kBegin = "BEGIN GENERATED ";
constexpr std::string_view kEnd = "END GENERATED";

// Empty if the line begins no section.
std::string SectionBegunBy(const std::string& line) {
  const size_t marker = line.find(kBegin);
  if (marker == std::string::npos) return "";
  const std::string rest = line.substr(marker + kBegin.size());
  return rest.substr(0, rest.find(' '));
}

int Fail(const std::string& message) {
  std::cerr << "generate_reference: " << message << "\n";
  return 1;
}

int FillIn(const Sections& sections) {
  std::string open;
  for (std::string line; std::getline(std::cin, line);) {
    const std::string begun = SectionBegunBy(line);
    // To go on would drop the prose between the two sections.
    if (!begun.empty() && !open.empty()) break;
    if (line.find(kEnd) != std::string::npos) open.clear();
    if (open.empty()) std::cout << line << "\n";
    if (begun.empty()) continue;
    if (!sections.contains(begun)) return Fail("no such section: " + begun);
    std::cout << sections.at(begun);
    open = begun;
  }
  if (!open.empty()) return Fail("the section " + open + " has no end");
  return std::cout.flush() ? 0 : Fail("cannot write");
}

int Main(std::string_view format) {
  if (format == "completion") return FillIn(CompletionSections());
  if (format == "man") return FillIn(ManPageSections());
  if (format == "markdown") return FillIn(MarkdownSections());
  return Fail("the format must be completion, man or markdown");
}

}  // namespace
}  // namespace heapsift::cli::reference

int main(int argc, char** argv) {
  return heapsift::cli::reference::Main(argc == 2 ? argv[1] : "");
}

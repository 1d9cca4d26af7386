// The labels of sites: a thread's name, and those that the program sets.

#ifndef HEAPSIFT_CLI_ANALYSIS_LABELS_H_
#define HEAPSIFT_CLI_ANALYSIS_LABELS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/analysis/reading.h"

namespace heapsift::cli {

// All of its text is plain.
class LabelIndex {
 public:
  // By key, and then by value.
  using Bytes = std::map<std::string, std::map<std::string, double>>;

  explicit LabelIndex(const Reading& reading);

  // "[none]" if the site lacks that key.
  const std::string& ValueOf(uint32_t site, const std::string& key) const;
  // What those sites have in use, or else all sites of blocks.
  Bytes Divide(std::span<const uint32_t> sites) const;
  Bytes DivideHeap() const;

 private:
  const Reading& reading_;
  const Snapshot& snapshot_;
  std::map<uint32_t, std::map<std::string, std::string>> sets_;
};

// "by thread: b 95.0 MiB, a 9.5 MiB". With no `key`, it takes one that divides
// the bytes, and is empty if none does.
std::string DescribeDivision(const LabelIndex::Bytes& bytes,
                             const std::string& key, size_t width);

// Empties the sites that lack one of `filters`, each of which is KEY=VALUE.
void SelectLabels(const std::vector<std::string>& filters,
                  const std::string& by_key, Reading& reading);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_LABELS_H_

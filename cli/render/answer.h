// All the sentences of an explanation, which text, JSON and the page share.

#ifndef HEAPSIFT_CLI_RENDER_ANSWER_H_
#define HEAPSIFT_CLI_RENDER_ANSWER_H_

#include <string>
#include <utility>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

struct Answer {
  // `target` is as in Context.
  Answer(const Explanation& explanation, const std::string& target);

  std::string headline;  // Where the memory is.
  std::string growth;    // It may be empty.
  std::vector<std::string> notes;
  std::vector<std::string> advice;
  // The sentences of the last three, one by one.
  std::vector<std::pair<FactId, std::string>> facts;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_ANSWER_H_

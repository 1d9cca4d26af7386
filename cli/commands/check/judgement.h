#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_

#include <string>
#include <vector>

namespace heapsift::cli {

// One line of `heapsift check`.
struct Judgement {
  enum Level {
    kOk,
    kNote,     // A fault in something that is not chosen.
    kWarning,  // Profiling will work, but give less.
    kFailure,
  };

  Level level;
  std::string text;
};

// Prints them with the verdict, and returns the exit status.
int PrintJudgements(const std::vector<Judgement>& judgements, bool as_json);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_

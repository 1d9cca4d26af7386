#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_

#include <string>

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

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_JUDGEMENT_H_

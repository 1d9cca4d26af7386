#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_FINDING_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_FINDING_H_

#include <string>

namespace heapsift::cli {

// One line of `heapsift check`.
struct Finding {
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

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_FINDING_H_

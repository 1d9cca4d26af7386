// Finds a helper program, runs it and collects what it prints.

#ifndef HEAPSIFT_CLI_SYSTEM_PROGRAMS_H_
#define HEAPSIFT_CLI_SYSTEM_PROGRAMS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace heapsift::cli {

// Environment variables, by name.
using Variables = std::map<std::string, std::string>;

bool IsExecutableFile(const std::string& path);

// Finds the file that execvp would run for `command`.
std::optional<std::string> FindInPath(const std::string& command);

// Pointers into `words`, as exec takes them.
std::vector<char*> NullTerminated(std::vector<std::string>& words);

Variables CurrentEnvironment();

// Returns the program's stdout and stderr together, and a last line of ours if
// it could not start or was killed. `arguments` begins with a path.
std::string CaptureOutput(std::vector<std::string> arguments,
                          const Variables& environment);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_PROGRAMS_H_

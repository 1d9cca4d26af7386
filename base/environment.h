#ifndef HEAPSIFT_BASE_ENVIRONMENT_H_
#define HEAPSIFT_BASE_ENVIRONMENT_H_

#include <string_view>

namespace heapsift {

// The null-terminated NAME=VALUE array, also before libc has set `environ`.
char** Environment();

// Both return null if the variable is not set.
char** FindVariable(std::string_view name);
const char* VariableValue(std::string_view name);

// Adds NAME=VALUE for children to see. Unlike setenv it does not allocate, and
// is not replaced by the shell's own.
void AddVariable(std::string_view entry);

// Whether the program is setuid, setgid or has file capabilities.
bool IsSecureExecution();

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_ENVIRONMENT_H_

#ifndef HEAPSIFT_BASE_ENVIRONMENT_H_
#define HEAPSIFT_BASE_ENVIRONMENT_H_

namespace heapsift {

// The null-terminated NAME=VALUE array, also before libc has set `environ`.
char** Environment();

// Whether the program is setuid, setgid or has file capabilities.
bool IsSecureExecution();

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_ENVIRONMENT_H_

#ifndef HEAPSIFT_MALLOC_HOOKS_STARTUP_DUMP_SIGNAL_H_
#define HEAPSIFT_MALLOC_HOOKS_STARTUP_DUMP_SIGNAL_H_

namespace heapsift {

// Makes `signal` write a profile, unless the program already handles it.
void InstallDumpSignal(int signal);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_STARTUP_DUMP_SIGNAL_H_

// What started this process, where that limits the system calls that we make.
//
// A launcher such as systemd, minijail or nsjail may install a seccomp filter
// that kills on any call which the service was not known to make. We cannot
// read it, and to try a call is to die of it. So under such a filter the
// default path keeps to the calls that the loader has made, and to those
// without which there is no ledger. docs/deploying.md lists them.

#ifndef HEAPSIFT_BASE_LAUNCHER_H_
#define HEAPSIFT_BASE_LAUNCHER_H_

namespace heapsift {

// Call once, at start-up, on a roomy stack. Until then both answers are false.
void InspectLauncher();

// Also true where /proc cannot tell.
bool MayBeUnderLaunchersFilter();

bool RunsUnderValgrind();

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_LAUNCHER_H_

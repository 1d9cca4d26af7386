#ifndef HEAPSIFT_BASE_SIGNAL_ACTION_H_
#define HEAPSIFT_BASE_SIGNAL_ACTION_H_

#include <csignal>

// sigaction by its other name, which nothing interposes.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace heapsift {

inline bool HasHandler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SIGNAL_ACTION_H_

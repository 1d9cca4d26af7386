#ifndef HEAPSIFT_BASE_SIGNAL_ACTION_H_
#define HEAPSIFT_BASE_SIGNAL_ACTION_H_

#include <csignal>

#include "base/libc.h"

namespace heapsift {

inline bool HasHandler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SIGNAL_ACTION_H_

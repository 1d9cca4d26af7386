#ifndef HEAPSIFT_BENCHMARKS_CORES_H_
#define HEAPSIFT_BENCHMARKS_CORES_H_

#include <sched.h>

#include <cstdlib>
#include <vector>

namespace heapsift {

inline std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) std::abort();
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

// Holds for the calling thread, and for what it starts.
inline void PinTo(int core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) std::abort();
}

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_CORES_H_

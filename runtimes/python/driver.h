#ifndef HEAPSIFT_RUNTIMES_PYTHON_DRIVER_H_
#define HEAPSIFT_RUNTIMES_PYTHON_DRIVER_H_

#include "runtimes/driver.h"

namespace heapsift {

extern const RuntimeDriver kPythonDriver;

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_DRIVER_H_

#ifndef HEAPSIFT_RUNTIMES_RUBY_DRIVER_H_
#define HEAPSIFT_RUNTIMES_RUBY_DRIVER_H_

#include "runtimes/driver.h"

namespace heapsift {

extern const RuntimeDriver kRubyDriver;

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_RUBY_DRIVER_H_

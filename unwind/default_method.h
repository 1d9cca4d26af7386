#ifndef HEAPSIFT_UNWIND_DEFAULT_METHOD_H_
#define HEAPSIFT_UNWIND_DEFAULT_METHOD_H_

#include "base/method.h"

namespace heapsift {

// The method used when no variable names one: --//unwind:default_method.
Method DefaultMethod();

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DEFAULT_METHOD_H_

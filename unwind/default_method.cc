#include "unwind/default_method.h"

// The build always defines it; this serves tools that read the file alone.
#ifndef HEAPSIFT_DEFAULT_METHOD
#define HEAPSIFT_DEFAULT_METHOD kCfi
#endif

namespace heapsift {

Method DefaultMethod() { return Method::HEAPSIFT_DEFAULT_METHOD; }

}  // namespace heapsift

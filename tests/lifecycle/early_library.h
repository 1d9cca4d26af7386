// A library that the program links. The loader constructs it before a preloaded
// library, and destroys it afterwards.

#ifndef TESTS_LIFECYCLE_EARLY_LIBRARY_H_
#define TESTS_LIFECYCLE_EARLY_LIBRARY_H_

// One of the blocks that the constructor allocated, for the program to free.
extern "C" void* EarlyBlock();

#endif  // TESTS_LIFECYCLE_EARLY_LIBRARY_H_

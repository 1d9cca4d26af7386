// Under --as-needed the linker drops a library that no object of the program
// names, and a program may allocate only through other libraries.

#include <stddef.h>

int heapsift_dump(char* path, size_t path_size);

// Without `retain`, lld would discard this first and the library next.
#if __has_attribute(retain)
__attribute__((retain))
#endif
__attribute__((used)) static int (*const keep_needed)(char*,
                                                      size_t) = heapsift_dump;

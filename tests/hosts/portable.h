/* What the programs in this folder share. They are C, and use nothing newer
 * than glibc 2.17, so that they build for every C library that we run on. */

#ifndef TESTS_HOSTS_PORTABLE_H_
#define TESTS_HOSTS_PORTABLE_H_

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define SITE __attribute__((noipa))
#else
#define SITE __attribute__((noinline))
#endif

#define REQUIRE(condition)                                                   \
  ((condition) ? (void)0                                                     \
               : (dprintf(2, "line %d: failed: %s\n", __LINE__, #condition), \
                  _exit(1)))

/* With the caller as its leaf. */
__attribute__((always_inline)) static inline void* Allocate(size_t size) {
  void* volatile block = malloc(size);
  REQUIRE(block != NULL);
  return block;
}

#endif /* TESTS_HOSTS_PORTABLE_H_ */

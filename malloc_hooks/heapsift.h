/* heapsift's C API, for C99 and C++.
 *
 * A program can call these whether or not a heapsift library is preloaded, and
 * links nothing for them: each looks the library's function of the same name up
 * with dlsym, and returns ENOSYS if there is none. All are thread-safe, and
 * leave errno alone. They are not for signal handlers; HEAPSIFT_DUMP_SIGNAL is.
 */

#ifndef HEAPSIFT_HEAPSIFT_H_
#define HEAPSIFT_HEAPSIFT_H_

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Estimates, in requested bytes. */
struct heapsift_totals {
  uint64_t live_bytes;
  uint64_t peak_bytes;
  uint64_t allocated_bytes; /* Since the start. */
  uint64_t samples;         /* Taken since the start. */
  uint64_t sample_bytes;    /* The current interval; 0 while paused. */
  uint64_t reserved[3];
};

#ifndef HEAPSIFT_BUILDING_LIBRARY

/* Sets the function pointer at `function`. Returns 0 if there is none. */
static inline int heapsift_internal_find(const char* name, void* function) {
  const int saved_errno = errno;
  void* address = dlsym(NULL /* RTLD_DEFAULT */, name); /* NOLINT: also C. */
  if (!address) dlerror();
  memcpy(function, &address, sizeof address);
  errno = saved_errno;
  return !!address;
}

/* Writes a profile with the reason `api`. If `path_size` is not 0, `path` gets
 * as much of its name as fits. Returns 0 or an errno value; ENOTSUP if this
 * process is left unprofiled. */
static inline int heapsift_dump(char* path, size_t path_size) {
  int (*function)(char*, size_t);
  if (path && path_size != 0) path[0] = '\0';
  return heapsift_internal_find("heapsift_dump", &function)
             ? function(path, path_size)
             : ENOSYS;
}

/* Cheap enough to export as a metric. Returns 0, or ENOSYS and zeroes. */
static inline int heapsift_get_totals(struct heapsift_totals* totals) {
  int (*function)(struct heapsift_totals*);
  if (!totals) return EINVAL;
  memset(totals, 0, sizeof *totals);
  return heapsift_internal_find("heapsift_get_totals", &function)
             ? function(totals)
             : ENOSYS;
}

/* Sets the mean bytes between samples: 1 records everything, 0 pauses. The
 * calling thread follows at once, and others within 16 MiB of allocation.
 * Returns 0 or an errno value; EINVAL above 2^40. */
static inline int heapsift_set_sample_bytes(uint64_t sample_bytes) {
  int (*function)(uint64_t);
  return heapsift_internal_find("heapsift_set_sample_bytes", &function)
             ? function(sample_bytes)
             : ENOSYS;
}

#endif /* HEAPSIFT_BUILDING_LIBRARY */
#endif /* HEAPSIFT_HEAPSIFT_H_ */

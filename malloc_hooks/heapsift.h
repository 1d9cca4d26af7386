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

/* The next three are called often, so they are looked up once, before main and
 * before other constructors. Until then they do nothing. */
struct heapsift_internal_functions {
  int (*set_label)(const char*, const char*);
  void (*record_alloc)(const void*, size_t);
  void (*record_free)(const void*);
  int are_known;
};
#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(misc-definitions-in-headers): the linker keeps one. */
__attribute__((
    weak,
    visibility("hidden"))) struct heapsift_internal_functions heapsift_internal;
/* NOLINTEND(misc-definitions-in-headers) */
#ifdef __cplusplus
}
#endif

__attribute__((constructor(101))) static void heapsift_internal_start(
    void) { /* NOLINT: also C. */
  if (heapsift_internal.are_known) return;
  heapsift_internal.are_known = 1;
  if (!heapsift_internal_find("heapsift_record_free",
                              &heapsift_internal.record_free))
    return;
  heapsift_internal_find("heapsift_record_alloc",
                         &heapsift_internal.record_alloc);
  heapsift_internal_find("heapsift_set_label", &heapsift_internal.set_label);
}

/* Labels what the calling thread allocates from now on. A null or empty value
 * removes the label. Both are copied, and may have up to 128 bytes. Returns 0
 * or an errno value: E2BIG past 8 labels, and ENOSPC if the process has had so
 * many values that this one counts as [overflow]. */
static inline int heapsift_set_label(const char* key, const char* value) {
  return heapsift_internal.set_label ? heapsift_internal.set_label(key, value)
                                     : ENOSYS;
}

/* For a pool or an allocator that malloc does not see. Call the first once a
 * block is yours, and the second before its address can be used again. */
static inline void heapsift_record_alloc(const void* block, size_t size) {
  if (heapsift_internal.record_alloc)
    heapsift_internal.record_alloc(block, size);
}
static inline void heapsift_record_free(const void* block) {
  if (heapsift_internal.record_free) heapsift_internal.record_free(block);
}

#endif /* HEAPSIFT_BUILDING_LIBRARY */
#endif /* HEAPSIFT_HEAPSIFT_H_ */

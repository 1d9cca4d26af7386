/* Calls the whole C API from C99, and prints "NAME VALUE" for each result. */

#include <heapsift/heapsift.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void* volatile kept;

__attribute__((noinline)) void CSite(size_t size) { kept = malloc(size); }

int main(void) {
  struct heapsift_totals totals;
  char path[4096] = "stale";
  char short_path[8] = "xxxxxxx";

  errno = EDOM;
  const int too_large = heapsift_set_sample_bytes(UINT64_MAX);
  const int set = heapsift_set_sample_bytes(1);
  CSite(5000);
  free(kept);
  CSite(3000);
  memset(&totals, 0xff, sizeof totals);
  const int get = heapsift_get_totals(&totals);
  const int dump = heapsift_dump(path, sizeof path);
  const int dump_short = heapsift_dump(short_path, 4);
  const int dump_unnamed = heapsift_dump(NULL, sizeof path);
  if (heapsift_get_totals(NULL) != EINVAL) return 1;
  const int error = errno;

  printf("too_large %d\nset %d\nget %d\n", too_large, set, get);
  printf("dump %d\ndump_short %d\ndump_unnamed %d\n", dump, dump_short,
         dump_unnamed);
  printf("errno %d\ndlerror %d\n", error, dlerror() != NULL);
  printf("path %s\nshort_path %s\nbeyond %s\n", path, short_path,
         short_path + 4);
  printf("live %" PRIu64 "\npeak %" PRIu64 "\n", totals.live_bytes,
         totals.peak_bytes);
  printf("allocated %" PRIu64 "\n", totals.allocated_bytes);
  printf("samples %" PRIu64 "\ninterval %" PRIu64 "\n", totals.samples,
         totals.sample_bytes);
  return 0;
}

// Leaks 64 MiB through libc, and names nothing that heapsift defines, so that
// --as-needed would drop the library.

#include <stdio.h>

int asprintf(char** text, const char* format, ...);

__attribute__((noinline)) int PlantedLeak(void) {
  char* text = NULL;
  return asprintf(&text, "%*s", (64 << 20) - 1, "") < 0;
}

int main(void) { return PlantedLeak(); }

/* Holds 64 MiB from Inlined <- HoldBlocks <- Serve <- main, and is then killed
 * if it has an argument. As a library, it offers Serve. */

#include <signal.h>
#include <stdlib.h>

void* volatile kept;

__attribute__((always_inline)) static inline void Inlined(void) {
  kept = malloc(8 << 20);
}

__attribute__((noinline)) static void HoldBlocks(void) {
  for (int i = 0; i < 8; ++i) Inlined();
}

__attribute__((noinline)) void Serve(void) {
  HoldBlocks();
  kept = NULL;
}

int main(int argc, char** argv) {
  (void)argv;
  Serve();
  return argc > 1 ? raise(SIGKILL) : 0;
}

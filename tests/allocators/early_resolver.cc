// Calls a hooked function while the loader is still relocating this program.

#include <jemalloc/jemalloc.h>

#include <csignal>
#include <cstdlib>

#include "tests/harness/subject.h"

extern "C" {

void Nothing() {}

void (*Resolve())() {
  struct sigaction action = {};
  sigaction(SIGUSR1, nullptr, &action);
  return Nothing;
}

[[gnu::ifunc("Resolve")]] void Resolved();

}  // extern "C"

int main() {
  Resolved();
  sdallocx(heapsift::subject::Opaque(malloc(1)), 1, 0);
}

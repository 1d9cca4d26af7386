/* Wrappers whose names do not say so, and a site whose name does. Only those
 * that main calls ever run. */

#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline, noclone, no_icf))

void* volatile kept;

KEPT void Refill(int shift) { kept = malloc(1 << shift); }

#define USER(name) \
  KEPT void name(void) { Refill(23); }
#define FOUR(name) USER(name##0) USER(name##1) USER(name##2) USER(name##3)
FOUR(IdleA)
FOUR(IdleB)
FOUR(IdleC)
FOUR(IdleD)
USER(Leaks)

static inline __attribute__((always_inline)) void* Get(size_t size) {
  return malloc(size);
}

KEPT char* Copy(const char* text) { return strdup(text); }

KEPT void Pairs(void) { kept = Get(8 << 20); }
KEPT void IdlePair(void) { kept = Get(8); }
KEPT void Names(const char* text) { kept = Copy(text); }
KEPT void IdleName(void) { kept = Copy("idle"); }
KEPT void IdleBoth(void) { kept = Get(strlen(Copy("idle"))); }
KEPT void session_alloc(void) { kept = malloc(8 << 20); }

int main(void) {
  Leaks();
  Pairs();
  static char name[8 << 20];
  Names(memset(name, 'x', sizeof name - 1));
  session_alloc();
  return 0;
}

/* Drops a table whose mapping starts where a thread's stack ends. */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kCount = 2000, kTableSize = 256 << 10, kStackSize = 256 << 10 };

static void* Wait(void* unused) {
  pause();
  return unused;
}

static uintptr_t EndOfNewStack(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  void* stack;
  size_t size;
  if (pthread_attr_init(&attributes) != 0 ||
      pthread_attr_setstacksize(&attributes, kStackSize) != 0 ||
      pthread_create(&thread, &attributes, Wait, NULL) != 0 ||
      pthread_getattr_np(thread, &attributes) != 0 ||
      pthread_attr_getstack(&attributes, &stack, &size) != 0)
    exit(1);
  return (uintptr_t)stack + size;
}

static void* MakeRow(void) { return calloc(1, 1000); }

int main(void) {
  /* The first few may fill holes between other mappings. */
  void** link;
  do {
    link = calloc(1, kTableSize);
  } while ((uintptr_t)link - EndOfNewStack() != 2 * sizeof(size_t));
  for (int i = 0; i < kCount; ++i) link = *link = MakeRow();
  puts("ready");
  fflush(stdout);
  pause();
}

/* For host.c and keeper.cc. */

#include <stdlib.h>

__attribute__((weak)) void WhileLoading(void);

__attribute__((constructor)) static void Construct(void) {
  if (WhileLoading != NULL) WhileLoading();
}

/* The two builds differ only in this name, so one takes the other's place. */
#ifndef PLUGIN_SITE
#define PLUGIN_SITE OlderSite
#endif
__attribute__((noinline)) void* PLUGIN_SITE(size_t size) {
  return calloc(1, size);
}
void* AllocateInPlugin(size_t size) { return PLUGIN_SITE(size); }
void FreeInPlugin(void* block) { free(block); }

/* For host.c and keeper.cc. */

#include <stdlib.h>

__attribute__((weak)) void WhileLoading(void);

__attribute__((constructor)) static void Construct(void) {
  if (WhileLoading != NULL) WhileLoading();
}

void* AllocateInPlugin(size_t size) { return calloc(1, size); }
void FreeInPlugin(void* block) { free(block); }

/* Calls Serve in a library, which it removes first, as JNI's loaders do. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char** argv) {
#ifdef APART
  void* library = dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW);
#else
  void* library = dlopen(argv[1], RTLD_NOW);
#endif
  if (argc != 2 || library == NULL || unlink(argv[1]) != 0) return 1;
  ((void (*)(void))dlsym(library, "Serve"))();
  return 0;
}

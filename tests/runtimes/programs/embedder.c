/* Loads libpython late, runs a script in it, and unloads it. With
 * a second argument, it puts back the allocator that Python began with. */

#include <dlfcn.h>
#include <stdlib.h>

static void* python;
void* volatile kept;

#define CALL(name, ...) ((int (*)())dlsym(python, name))(__VA_ARGS__)

__attribute__((noinline)) void RunScript(void) {
  if (CALL("PyRun_SimpleString",
           "import ctypes\n"
           "def embedded():\n"
           "  ctypes.CDLL(None).malloc(4 << 20)\n"
           "  return [(i, i) for i in range(500000)]\n"
           "kept = embedded()\n") != 0) {
    exit(1);
  }
}

int main(int argc, char** argv) {
  void* first_allocator[5];
  python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (python == NULL) return 2;
  CALL("PyMem_GetAllocator", 2, first_allocator);
  CALL("Py_Initialize", 0);
  if (argc > 2) CALL("PyMem_SetAllocator", 2, first_allocator);
  RunScript();
  if (argc > 2) return 0;
  CALL("Py_FinalizeEx", 0);
  dlclose(python);
  kept = malloc(8 << 20);
  return 0;
}

/* Loads libruby late, and runs a script in it on another thread. */

#include <dlfcn.h>
#include <pthread.h>

static void* ruby;

#define CALL(name, ...) ((int (*)())dlsym(ruby, name))(__VA_ARGS__)

static void* RunScript(void* unused) {
  char* arguments[] = {"ruby", "--disable-gems", "-e",
                       "def embedded = 'x' * 90_000_000; $kept = embedded;"
                       "puts 1; $stdout.flush; sleep"};
  CALL("ruby_init_stack", &unused);
  CALL("ruby_init", 0);
  void* (*parse)(int, char**) = dlsym(ruby, "ruby_options");
  CALL("ruby_run_node", parse(4, arguments));
  return NULL;
}

int main(int argc, char** argv) {
  ruby = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
  pthread_t thread = 0;
  return ruby == NULL || pthread_create(&thread, NULL, RunScript, NULL) != 0 ||
         pthread_join(thread, NULL) != 0;
}

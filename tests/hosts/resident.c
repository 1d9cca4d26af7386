/* Does on any C library what the other tests' subjects do on this machine's. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/hosts/portable.h"

/* In tests/unwinders: each allocates from a frame that misleads an unwinder. */
void* BaitInFrameRegister(void* bait);
void* BaitAsFrameAddress(void* bait);
void* BaitAsReturnAddress(void* bait);

enum { kMiB = 1 << 20 };

static char** arguments;
static atomic_bool done;

static void RunThread(void* (*work)(void*), const pthread_attr_t* attributes) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, attributes, work, NULL) == 0);
  REQUIRE(pthread_join(thread, NULL) == 0);
}

static void Reap(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* Accuracy. Each of these sites keeps 1000 bytes in one block. */

SITE void ByMalloc(void) { Allocate(1000); }
SITE void ByCalloc(void) { REQUIRE(calloc(10, 100) != NULL); }
SITE void ByRealloc(void) { REQUIRE(realloc(Allocate(10), 1000) != NULL); }
SITE void ByMemalign(void) { REQUIRE(memalign(64, 1000) != NULL); }
SITE void ByAlignedAlloc(void) { REQUIRE(aligned_alloc(8, 1000) != NULL); }
SITE void ByValloc(void) { REQUIRE(valloc(1000) != NULL); }
SITE void ByPosixMemalign(void) {
  void* block = NULL;
  REQUIRE(posix_memalign(&block, 256, 1000) == 0);
}

static void EachEntryPoint(void) {
  ByMalloc();
  ByCalloc();
  ByRealloc();
  ByMemalign();
  ByAlignedAlloc();
  ByValloc();
  ByPosixMemalign();
}

SITE void SmallBlocks(void) {
  for (int i = 0; i < 64 * kMiB / 256; ++i) Allocate(256);
}
SITE void ZeroedBlocks(void) {
  for (int i = 0; i < 64 * kMiB / 4096; ++i) REQUIRE(calloc(1, 4096) != NULL);
}
SITE void FreedBlocks(void) {
  for (int i = 0; i < 64 * kMiB / 1024; ++i) free(Allocate(1024));
}

static void Estimates(void) {
  SmallBlocks();
  ZeroedBlocks();
  FreedBlocks();
}

/* Stacks that pass through the C library. */

SITE int Compare(const void* a, const void* b) {
  free(Allocate(100));
  return *(const int*)a - *(const int*)b;
}
SITE void Once(void) { Allocate(100); }
SITE void Handler(int signal) { Allocate(signal); }

SITE void ViaStrdup(void) { REQUIRE(strdup("text") != NULL); }
SITE void ViaFopen(void) { REQUIRE(fopen("/dev/null", "r") != NULL); }
SITE void ViaOpendir(void) { REQUIRE(opendir("/") != NULL); }
SITE void ViaSetenv(void) { REQUIRE(setenv("NAME", "value", 1) == 0); }
SITE void ViaAsprintf(void) {
  char* text = NULL;
  REQUIRE(asprintf(&text, "%300d", 1) == 300);
}
SITE void ViaMemstream(void) {
  static char* text;
  static size_t size;
  REQUIRE(fprintf(open_memstream(&text, &size), "%20000d", 1) == 20000);
}
SITE void ViaRegcomp(void) {
  regex_t pattern;
  REQUIRE(regcomp(&pattern, "(a|b)*c[0-9]+", REG_EXTENDED) == 0);
}
SITE void ViaGlob(void) {
  glob_t found;
  REQUIRE(glob("/d*/nul*", 0, NULL, &found) == 0);
}
SITE void ViaQsort(void) {
  int numbers[] = {5, 3, 4, 1, 2};
  qsort(numbers, 5, sizeof(int), Compare);
}
SITE void ViaTsearch(void) {
  static const int kKeys[] = {2, 1, 3};
  void* root = NULL;
  for (int i = 0; i < 3; ++i) tsearch(&kKeys[i], &root, Compare);
}
SITE void ViaOnce(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, Once);
}
SITE void ViaSignal(void) {
  signal(SIGUSR1, Handler);
  raise(SIGUSR1);
}
SITE void* InThread(void* unused) {
  (void)unused;
  return strdup("text");
}

static void ThroughLibc(void) {
  ViaStrdup();
  ViaFopen();
  ViaOpendir();
  ViaSetenv();
  ViaAsprintf();
  ViaMemstream();
  ViaRegcomp();
  ViaGlob();
  ViaQsort();
  ViaTsearch();
  ViaOnce();
  ViaSignal();
  RunThread(InThread, NULL);
}

/* Hazards. */

static char* bait;

static void* Mislead(void* unused) {
  for (int i = 0; i < 100; ++i) {
    free(BaitInFrameRegister(bait));
    free(BaitAsFrameAddress(bait));
    free(BaitAsReturnAddress(bait));
  }
  return unused;
}

/* On a stack of its own, with the unreadable page above that as bait. */
static void MisleadingFrames(void) {
  char* stack = mmap(NULL, 2 * (size_t)kMiB, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(stack, kMiB, PROT_READ | PROT_WRITE) == 0);
  bait = stack + kMiB + 64;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstack(&attributes, stack, kMiB) == 0);
  RunThread(Mislead, &attributes);
  Mislead(NULL);
}

static void ReuseDescriptors(void) {
  MisleadingFrames();
  for (int fd = 3; fd < 100; ++fd) close(fd);
  int ends[2];
  REQUIRE(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "data", 4) == 4);
  MisleadingFrames();
  char data[64];
  REQUIRE(read(ends[0], data, sizeof data) == 4);
}

/* glibc allocates here while it holds the thread's lock. */
static void* AskForBounds(void* unused) {
  pthread_attr_t attributes;
  REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
  Allocate(100);
  return unused;
}

static void StackBounds(void) { RunThread(AskForBounds, NULL); }

SITE void* CallPlugin(void* plugin) {
  void* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(plugin, "PluginEntry");
  return entry();
}

SITE void* KeepAllocating(void* plugin) {
  while (!done) free(plugin != NULL ? CallPlugin(plugin) : Allocate(1000));
  return NULL;
}

static void* Load(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  REQUIRE(plugin != NULL);
  return plugin;
}

/* Each takes the other's place, where the loader unloads anything. */
static void SwapPlugins(void) {
  for (int i = 0; i < 20; ++i) {
    void* plugin = Load(arguments[i % 2]);
    CallPlugin(plugin);
    dlclose(plugin);
  }
}

static void BindDeeply(void) {
#ifdef RTLD_DEEPBIND
  void* plugin = dlopen(arguments[0], RTLD_LAZY | RTLD_DEEPBIND);
#else
  void* plugin = Load(arguments[0]);
#endif
  REQUIRE(plugin != NULL);
  CallPlugin(plugin);
}

static void LoadWhileWalking(void) {
  void* churned = Load(arguments[0]);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, KeepAllocating, Load(arguments[1])) ==
          0);
  for (int i = 0; i < 2000; ++i) {
    dlclose(churned);
    churned = Load(arguments[0]);
  }
  done = 1;
  pthread_join(thread, NULL);
}

/* Fork. */

SITE void BeforeFork(void) { Allocate(1000); }
SITE void InParent(void) { Allocate(2000); }
SITE void InChild(void) { Allocate(3000); }

static void ForkBy(int raw) {
  BeforeFork();
  const pid_t child =
      raw ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
  if (child == 0) {
    InChild();
    exit(0);
  }
  Reap(child);
  InParent();
  dprintf(1, "%d", child);
}

static void Fork(void) { ForkBy(0); }
static void RawClone(void) { ForkBy(1); }

static void ForkWhileWalking(void) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, KeepAllocating, NULL) == 0);
  for (int i = 0; i < 200; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      InChild();
      _exit(0);
    }
    Reap(child);
  }
  done = 1;
  pthread_join(thread, NULL);
}

/* The rest. */

SITE void LargeSite(void) { Allocate(64 * (size_t)kMiB); }

static void AwaitKill(void) {
  LargeSite();
  pthread_t thread;
  for (int i = 0; i < 3; ++i)
    REQUIRE(pthread_create(&thread, NULL, KeepAllocating, NULL) == 0);
  dprintf(1, "waiting\n");
  for (;;) pause();
}

SITE void UseAfterFree(void) {
  char* volatile block = Allocate(100);
  free(block);
  dprintf(1, "%zu", strlen(block)); /* NOLINT: the error under test. */
}

static void* KeepReloading(void* unused) {
  while (!done) dlclose(Load(arguments[0]));
  return unused;
}

/* We export these whether libc has them or not. */
static void CallOptionalFunctions(void) {
  pid_t (*fork_without_handlers)(void) = NULL;
  int (*execute_at)(int, const char*, char**, char**, int) = NULL;
  *(void**)&fork_without_handlers = dlsym(RTLD_DEFAULT, "_Fork");
  *(void**)&execute_at = dlsym(RTLD_DEFAULT, "execveat");
  const pid_t child = fork_without_handlers();
  if (child == 0) _exit(0);
  Reap(child);
  /* Our search for libc's must not enter a library that is going away. */
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, KeepReloading, NULL) == 0);
  for (int i = 0; i < 20000; ++i) {
    REQUIRE(execute_at(AT_FDCWD, "/missing", arguments, environ, 0) == -1 &&
            errno == ENOENT);
  }
  done = 1;
  pthread_join(thread, NULL);
  Allocate(100);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {{"entry_points", EachEntryPoint},
                    {"estimates", Estimates},
                    {"through_libc", ThroughLibc},
                    {"misleading_frames", MisleadingFrames},
                    {"reuse_descriptors", ReuseDescriptors},
                    {"stack_bounds", StackBounds},
                    {"swap_plugins", SwapPlugins},
                    {"bind_deeply", BindDeeply},
                    {"load_while_walking", LoadWhileWalking},
                    {"fork", Fork},
                    {"raw_clone", RawClone},
                    {"fork_while_walking", ForkWhileWalking},
                    {"await_kill", AwaitKill},
                    {"use_after_free", UseAfterFree},
                    {"optional_functions", CallOptionalFunctions}};
  arguments = argv + 2;
  for (size_t i = 0; argc > 1 && i < sizeof kScenarios / sizeof *kScenarios;
       ++i) {
    if (strcmp(argv[1], kScenarios[i].name) == 0) {
      kScenarios[i].run();
      return 0;
    }
  }
  return 2;
}

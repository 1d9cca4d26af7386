/* Programs that are hard to attach to. Each thread counts its rounds in a word
 * of FILE, and aborts if anything about it has changed.
 * usage: host SCENE FILE PLUGIN */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/portable.h"

static volatile int64_t* rounds;
static const char* plugin;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void Start(void* (*work)(void*), intptr_t number) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, (void*)number) == 0);
}

/* A test follows the threads that have counted before the first one has. */
static void StartCounting(void* (*work)(void*), intptr_t number) {
  for (Start(work, number); rounds[number] == 0;) usleep(1000);
}

/* Some of its blocks have mappings to themselves. */
static void* Churn(void* number) {
  unsigned char* blocks[256] = {0};
  for (unsigned seed = (unsigned)(intptr_t)number;;
       ++rounds[(intptr_t)number]) {
    const int slot = rand_r(&seed) % 256;
    REQUIRE(blocks[slot] == NULL || *blocks[slot] == slot);
    free(blocks[slot]);
    blocks[slot] =
        malloc(16 + rand_r(&seed) % (seed % 64 != 0 ? 4000 : 400000));
    *blocks[slot] = (unsigned char)slot;
  }
  return NULL;
}

/* The plugin's constructor calls this, with the loader's lock held. */
static volatile int is_loading;
void WhileLoading(void) {
  is_loading = 1;
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
}

static void* Load(void* number) {
  for (;; ++rounds[(intptr_t)number]) {
    void* library = dlopen(plugin, RTLD_NOW);
    REQUIRE(library != NULL && dlclose(library) == 0);
    for (volatile int i = 0; i < 3000; ++i) {
    }
  }
  return NULL;
}

/* It puts an empty file in the place of any new descriptor. */
static void* TakeDescriptors(void* number) {
  for (const int file = fileno(tmpfile());; ++rounds[(intptr_t)number]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file + 1);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > 0) dup2(file, file + 1);
    REQUIRE(fstat(file, &status) == 0 && status.st_size == 0);
  }
  return NULL;
}

static void* Fork(void* number) {
  for (int status = 0;; ++rounds[(intptr_t)number]) {
    const pid_t child = fork();
    if (child == 0) _exit(malloc(1 << 20) == NULL);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  return NULL;
}

/* It keeps a count in each lane of the widest registers. */
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static void
CountInVectors(void) {
  typedef int64_t Lanes __attribute__((vector_size(32)));
  Lanes count = {0};
  volatile int* error = &errno;
  for (*error = 77;; ++*rounds) {
    const Lanes step = {*error, *error, *error, *error};
    count += step;
    REQUIRE(count[0] == 77 * (*rounds + 1) && count[3] == count[0]);
  }
}

static void Ignore(int signal) { (void)signal; }

/* It waits under another mask than its own, and has an alternate stack. */
static void AwaitSignals(void) {
  static char room[64 << 10];
  stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
  sigset_t none;
  sigset_t mask;
  sigemptyset(&none);
  sigemptyset(&mask);
  sigaddset(&mask, SIGALRM);
  REQUIRE(sigaltstack(&stack, NULL) == 0 &&
          sigprocmask(SIG_SETMASK, &mask, NULL) == 0);
  signal(SIGALRM, Ignore);
  for (ualarm(5000, 5000);; ++*rounds) {
    sigsuspend(&none);
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 &&
            sigismember(&mask, SIGALRM) && !sigismember(&mask, SIGTERM) &&
            sigaltstack(NULL, &stack) == 0 && stack.ss_sp == room);
  }
}

static void Sleep(void) {
  for (;; ++*rounds) REQUIRE(usleep(10000) == 0);
}
static void SleepInHandler(int signal) {
  Sleep();
  Ignore(signal);
}
static int SleepInCallback(const void* one, const void* other) {
  Sleep();
  return one < other;
}

#ifdef __GLIBC__
static volatile int is_stalled;
static ssize_t Stall(void* cookie, const char* text, size_t size) {
  for (is_stalled = 1; cookie != text;) pause();
  return (ssize_t)size;
}
static void* PrintStatistics(void* unused) {
  malloc_stats();
  return unused;
}
#endif

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const int file = open(argv[2], O_RDWR);
  rounds = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  REQUIRE(rounds != MAP_FAILED && close(file) == 0);
  plugin = argv[3];
#define SCENE(name) if (strcmp(argv[1], name) == 0)
  SCENE("one_thread") Churn(0);
  SCENE("eight_threads") {
    for (int i = 1; i < 8; ++i) StartCounting(Churn, i);
    Churn(0);
  }
  SCENE("dlopen_and_fork") {
    StartCounting(Load, 1);
    StartCounting(Fork, 2);
    Load(0);
  }
  SCENE("lock_order") {
    for (StartCounting(Load, 1);; ++*rounds) {
      pthread_mutex_lock(&lock);
      usleep(3000);
      pthread_mutex_unlock(&lock);
      usleep(100);
    }
  }
  SCENE("vectors") CountInVectors();
  SCENE("epoll") {
    const int set = epoll_create1(0);
    for (struct epoll_event event;; ++*rounds)
      REQUIRE(epoll_wait(set, &event, 1, 10) == 0);
  }
  SCENE("epoll_again") {
    const int set = epoll_create1(0);
    for (struct epoll_event event;; ++*rounds)
      REQUIRE(epoll_wait(set, &event, 1, 10) == 0 || errno == EINTR);
  }
  SCENE("sleep") Sleep();
  SCENE("signals") AwaitSignals();
  SCENE("long_sleep") {
    ++*rounds;
    REQUIRE(sleep(1000) == 0);
  }

  SCENE("dlerror") {
    for (;; ++*rounds) {
      REQUIRE(dlopen("/missing.so", RTLD_NOW) == NULL && usleep(10000) == 0);
      const char* message = dlerror();
      REQUIRE(message != NULL && strstr(message, "missing") != NULL);
    }
  }
  SCENE("masked_poll") {
    sigset_t mask;
    sigfillset(&mask);
    signal(SIGUSR1, Ignore);
    ++*rounds;
    REQUIRE(ppoll(NULL, 0, NULL, &mask) == 0);
  }

  /* The rest have no safe moment. */
  SCENE("fast_write") {
    static char bytes[8 << 20];
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    if (fork() == 0) {
      for (close(ends[1]); read(ends[0], bytes, sizeof bytes) > 0;) {
      }
      _exit(0);
    }
    for (;; ++*rounds)
      REQUIRE(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
  }
#ifdef __GLIBC__
  SCENE("orphaned_lock") {
    /* A thread stays in malloc_stats, with the arena locked, and the child of a
     * raw fork inherits that. */
    cookie_io_functions_t stall = {.write = Stall};
    stderr = fopencookie(NULL, "w", stall);
    setvbuf(stderr, NULL, _IONBF, 0);
    Start(PrintStatistics, 0);
    while (!is_stalled) usleep(1000);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) Sleep();
    pause();
  }
#endif
  SCENE("taken_descriptors") {
    StartCounting(TakeDescriptors, 1);
    Sleep();
  }
  SCENE("in_handler") {
    signal(SIGUSR1, SleepInHandler);
    raise(SIGUSR1);
  }
  SCENE("in_callback") qsort(argv, 2, sizeof *argv, SleepInCallback);
  SCENE("stuck_loader") {
    pthread_mutex_lock(&lock);
    Start(Load, 1);
    while (!is_loading) usleep(1000);
    Sleep();
  }
  SCENE("long_write") {
    static char bytes[1 << 20];
    int ends[2];
    ++*rounds;
    REQUIRE(pipe(ends) == 0 && write(ends[1], bytes, sizeof bytes) < 0);
  }
  SCENE("chroot") {
    REQUIRE(chroot("/usr") == 0);
    Sleep();
  }
  abort();
}

/* Wastes memory in one known way, and follows the advice on it.
 *
 * usage: patient SCENE [WORD]
 * The word "mended" has it written as the advice says, and "forked" has a child
 * play the scene. It then prints its pid and its glibc's version. At SIGUSR1 it
 * applies the scene's remedy, and prints by how many bytes its RSS fell. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "tests/hosts/portable.h"

enum {
  kMiB = 1 << 20,
  kWasted = 48 * kMiB,
  kWritable = PROT_READ | PROT_WRITE,
  kPrivate = MAP_PRIVATE | MAP_ANONYMOUS,
  /* These are newer than the oldest headers that this is built with. */
  kPageOut = 21,
  kDisableHugePages = 41,
};

static bool is_mended;
static sem_t finished;

__attribute__((always_inline)) static inline void* Fill(void* start,
                                                        size_t size) {
  REQUIRE(start != MAP_FAILED);
  memset(start, 1, size);
  __asm__ volatile("" : : "r"(start) : "memory");
  return start;
}

/* A queue that is linked through its blocks. */
struct Blocks {
  void** first;
  void** last;
};

__attribute__((always_inline)) static inline void Push(struct Blocks* blocks,
                                                       size_t size) {
  void** block = Fill(Allocate(size), size);
  *block = NULL;
  if (blocks->last != NULL) *blocks->last = block;
  if (blocks->last == NULL) blocks->first = block;
  blocks->last = block;
}

static void FreeAll(struct Blocks* blocks) {
  while (blocks->first != NULL) {
    void** next = *blocks->first;
    free(blocks->first);
    blocks->first = next;
  }
  blocks->last = NULL;
}

static void* RunAndStay(void* work) {
  ((void (*)(void))work)();
  sem_post(&finished);
  for (;;) pause();
  return NULL;
}

/* One after another. */
SITE void InThreads(int count, void (*work)(void)) {
  for (int i = 0; i < count; ++i) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, RunAndStay, (void*)work) == 0);
    sem_wait(&finished);
  }
}

/* Free memory. */

/* A block that stays keeps the rest from joining the top. */
static void BurstBelowSurvivor(size_t bytes) {
  struct Blocks blocks = {0};
  for (size_t i = 0; i < bytes / 4000; ++i) Push(&blocks, 4000);
  Fill(Allocate(100 << 10), 100 << 10);
  FreeAll(&blocks);
}

static void Burst(void) { BurstBelowSurvivor(kWasted); }

static void BurstAfterSmallBlocks(void) {
  for (int i = 0; i < 16 * kMiB / 64; ++i) Fill(Allocate(64), 64);
  Burst();
}

/* Nodes that fit a fast bin lie between texts that do not. */
static void Tree(void) {
  struct Blocks blocks = {0};
  for (int i = 0; i < kWasted / 1024; ++i) {
    Push(&blocks, 40);
    Push(&blocks, 968);
  }
  Allocate(100 << 10);
  FreeAll(&blocks);
}

/* Blocks in use, of a fast bin's size, that point at each other. */
static void List(void) {
  struct Blocks blocks = {0};
  for (int i = 0; i < kWasted / 64; ++i) Push(&blocks, 56);
}

/* Blocks in use whose first word is still their link in a fast bin. */
static void StaleLinks(void) {
  struct Blocks blocks = {0};
  for (int i = 0; i < kWasted / 64; ++i) Push(&blocks, 56);
  FreeAll(&blocks);
  for (int i = 0; i < kWasted / 64; ++i) Fill((char*)Allocate(56) + 16, 40);
}

static void FillAndEmpty(size_t size) {
  struct Blocks blocks = {0};
  /* Or the thread's cache might be made later, and lie above the rest. */
  free(Allocate(1));
  for (size_t i = 0; i < kWasted / 4 / size; ++i) Push(&blocks, size);
  FreeAll(&blocks);
}
static void EmptyLargeBlocks(void) { FillAndEmpty(4000); }
static void EmptySmallBlocks(void) { FillAndEmpty(100); }

/* To free a mapped block raises the threshold for trimming. */
static void ArenaTops(void) {
  free(Allocate((size_t)16 * kMiB));
  InThreads(4, EmptyLargeBlocks);
}

static void FastBins(void) {
  if (is_mended) mallopt(M_MXFAST, 0);
  InThreads(4, EmptySmallBlocks);
}

static void FillCache(void) {
  for (size_t size = 264; size <= 1032; size += 16) {
    struct Blocks blocks = {0};
    for (int i = 0; i < 7; ++i) Push(&blocks, size);
    FreeAll(&blocks);
  }
}

static void ThreadCaches(void) { InThreads(200, FillCache); }

static void SmallBurst(void) { BurstBelowSurvivor((size_t)4 * kMiB); }
static void TakingTurns(void) { InThreads(16, SmallBurst); }

/* One block in three survives. */
static void Survivors(void) {
  struct Blocks kept = {0};
  struct Blocks doomed = {0};
  enum { kCount = kWasted / 1000 * 3 / 2 };
  for (int i = 0; i < kCount; ++i)
    Push((is_mended ? i < kCount / 3 : i % 3 == 0) ? &kept : &doomed, 1000);
  FreeAll(&doomed);
}

static void FewOfEachSize(void) {
  for (size_t size = 9000; size < 40000; size += size / 2)
    Fill(Allocate(size), size);
}

static void HugePages(void) {
  if (is_mended) REQUIRE(prctl(kDisableHugePages, 1, 0, 0, 0) == 0);
  InThreads(24, FewOfEachSize);
}

static void Trim(void) {
  void (*release)(void) =
      (void (*)(void))dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
  if (release != NULL) release();
  if (release == NULL) malloc_trim(0);
}

/* Blocks and mappings. */

static struct Blocks cache;

SITE void FillTable(void) {
  for (int i = 0; i < kWasted / 4000; ++i) Push(&cache, 4000);
}

static void TinyBlocks(void) {
  for (int i = 0; i < 300000; ++i) Allocate(8);
}

SITE void LargeBlocks(void) {
  for (int i = 0; i < 3; ++i) Fill(Allocate(kWasted / 3), kWasted / 3);
}

static char* pool;

SITE void MapPool(void) {
  pool = Fill(mmap(NULL, kWasted, kWritable, kPrivate, -1, 0), kWasted);
}
static void UnmapPool(void) { REQUIRE(munmap(pool, kWasted) == 0); }

static void ProtectedPool(void) {
  MapPool();
  REQUIRE(mprotect(pool, kWasted, PROT_NONE) == 0);
}

enum { kLeakSize = 128 << 10 };
static void** newest_segment;

SITE void LeakSegment(void) {
  void** segment =
      Fill(mmap(NULL, kLeakSize, kWritable, kPrivate, -1, 0), kLeakSize);
  *segment = newest_segment;
  newest_segment = segment;
}

static void UnmapSegments(void) {
  while (newest_segment != NULL) {
    void** next = *newest_segment;
    REQUIRE(munmap(newest_segment, kLeakSize) == 0);
    newest_segment = next;
  }
}

SITE void LeakBlocks(void) {
  for (int i = 0; i < kLeakSize / 4000; ++i) Push(&cache, 4000);
}

static void FreeLeakedBlocks(void) {
  FreeAll(&cache);
  Trim();
}

/* Threads. */

SITE void UseLargeArray(void) {
  enum { kSize = kWasted / 12 };
  if (is_mended) {
    munmap(Fill(mmap(NULL, kSize, kWritable, kPrivate, -1, 0), kSize), kSize);
  } else {
    Fill(__builtin_alloca(kSize), kSize);
  }
}

static void DeepStacks(void) { InThreads(12, UseLargeArray); }

enum { kTasks = 1500 };
static pthread_t tasks[kTasks];

static void* Task(void* unused) {
  Fill(__builtin_alloca(8192), 8192);
  sem_post(&finished);
  return unused;
}

SITE void StartTasks(void) {
  for (int i = 0; i < kTasks; ++i) {
    REQUIRE(pthread_create(&tasks[i], NULL, Task, NULL) == 0);
    sem_wait(&finished);
  }
}

static void JoinTasks(void) {
  for (int i = 0; i < kTasks; ++i) pthread_join(tasks[i], NULL);
}

/* Files. */

static void StaticTable(void) {
  static char table[kWasted];
  Fill(table, is_mended ? 1 : sizeof table);
}

static void MapData(int protection) {
  const int fd = open("data", O_RDWR | O_CREAT, 0600);
  static char piece[64 << 10] = {1};
  for (size_t i = 0; i < kWasted / sizeof piece; ++i)
    REQUIRE(write(fd, piece, sizeof piece) == sizeof piece);
  REQUIRE(fsync(fd) == 0);
  pool = mmap(NULL, kWasted, protection, MAP_PRIVATE | MAP_POPULATE, fd, 0);
  REQUIRE(pool != MAP_FAILED);
}

static void DataFile(void) { MapData(PROT_READ); }
static void CopiedFile(void) { MapData(PROT_READ | PROT_WRITE); }
static void CodeFile(void) { MapData(PROT_READ | PROT_EXEC); }

static void LockedFile(void) {
  DataFile();
  REQUIRE(mlock(pool, kWasted) == 0);
}

/* As the kernel does when it needs the room. */
static void UnlockAndReclaim(void) {
  REQUIRE(munlock(pool, kWasted) == 0);
  REQUIRE(madvise(pool, kWasted, kPageOut) == 0);
}

static long ResidentBytes(void) {
  char text[128] = "";
  const int fd = open("/proc/self/statm", O_RDONLY);
  REQUIRE(read(fd, text, sizeof text - 1) > 0);
  close(fd);
  return strtol(strchr(text, ' '), NULL, 10) * getpagesize();
}

struct Scene {
  const char* name;
  void (*play)(void);
  void (*remedy)(void);
  bool repeats; /* Until the remedy. */
};

/* A leak in 128 functions, none of which has the samples to show it. */
#define TWICE(DO, name) DO(name##0) DO(name##1)
#define EIGHT(DO, name) \
  TWICE(DO, name##a) TWICE(DO, name##b) TWICE(DO, name##c) TWICE(DO, name##d)
#define MANY(DO, name) \
  EIGHT(DO, name##e) EIGHT(DO, name##f) EIGHT(DO, name##g) EIGHT(DO, name##h)
#define ALL(DO) MANY(DO, Get) MANY(DO, Put) MANY(DO, Post) MANY(DO, Head)
#define HANDLER(name) \
  SITE void name(void) { Push(&cache, 4096); }
#define ENTRY(name) name,
ALL(HANDLER)
SITE void Serve(void) {
  static void (*const kHandlers[])(void) = {ALL(ENTRY)};
  for (int i = 0; i < 20; ++i) kHandlers[random() % 128]();
}

enum { kMostWaiters = 1000 };
static sem_t released;
static int waiters;
static void* Wait(void* unused) {
  char buffer[128 << 10];
  Fill(buffer, sizeof buffer);
  sem_wait(&released);
  sem_post(&finished);
  return unused;
}
SITE void StartWaiter(void) {
  pthread_t thread;
  if (waiters == 0) sem_init(&released, 0, 0);
  if (waiters == kMostWaiters) return;
  REQUIRE(pthread_create(&thread, NULL, Wait, NULL) == 0);
  pthread_detach(thread);
  ++waiters;
}
static void ReleaseWaiters(void) {
  for (; waiters > 0; --waiters) {
    sem_post(&released);
    sem_wait(&finished);
  }
}

static void Play(const struct Scene* scene) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  scene->play();
  /* dprintf would allocate a buffer, and that merges the fast bins. */
  char line[64];
  const int length =
      snprintf(line, sizeof line, "%d %s\n", getpid(), gnu_get_libc_version());
  REQUIRE(write(1, line, length) == length);
  const struct timespec interval = {.tv_nsec = 10000000};
  while (sigtimedwait(&signals, NULL, &interval) < 0) {
    if (scene->repeats) scene->play();
  }
  const long before = ResidentBytes();
  scene->remedy();
  dprintf(1, "%ld\n", before - ResidentBytes());
  for (;;) pause();
}

int main(int argc, char** argv) {
  static const struct Scene kScenes[] = {
      {"burst", Burst, Trim, false},
      {"small_then_burst", BurstAfterSmallBlocks, Trim, false},
      {"tree", Tree, Trim, false},
      {"list", List, Trim, false},
      {"stale_links", StaleLinks, Trim, false},
      {"arena_tops", ArenaTops, Trim, false},
      {"fast_bins", FastBins, Trim, false},
      {"thread_caches", ThreadCaches, Trim, false},
      {"taking_turns", TakingTurns, Trim, false},
      {"survivors", Survivors, Trim, false},
      {"huge_pages", HugePages, Trim, false},
      {"table", FillTable, FreeLeakedBlocks, false},
      {"tiny_blocks", TinyBlocks, Trim, false},
      {"large_blocks", LargeBlocks, Trim, false},
      {"leak_blocks", LeakBlocks, FreeLeakedBlocks, true},
      {"leak_thinly", Serve, FreeLeakedBlocks, true},
      {"leak_threads", StartWaiter, ReleaseWaiters, true},
      {"pool", MapPool, UnmapPool, false},
      {"protected_pool", ProtectedPool, UnmapPool, false},
      {"leak_mappings", LeakSegment, UnmapSegments, true},
      {"deep_stacks", DeepStacks, Trim, false},
      {"unjoined", StartTasks, JoinTasks, false},
      {"static_table", StaticTable, Trim, false},
      {"data_file", DataFile, UnlockAndReclaim, false},
      {"copied_file", CopiedFile, UnlockAndReclaim, false},
      {"code_file", CodeFile, UnlockAndReclaim, false},
      {"locked_file", LockedFile, UnlockAndReclaim, false}};
  sem_init(&finished, 0, 0);
  is_mended = argc > 2 && strcmp(argv[2], "mended") == 0;
  if (argc > 2 && strcmp(argv[2], "forked") == 0 && fork() != 0) pause();
  for (size_t i = 0; argc > 1 && i < sizeof kScenes / sizeof *kScenes; ++i) {
    if (strcmp(argv[1], kScenes[i].name) == 0) Play(&kScenes[i]);
  }
  return 2;
}

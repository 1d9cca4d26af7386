/* Holds known amounts of each kind of memory, prints a line, and waits. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/hosts/portable.h"

static const size_t kMiB = 1 << 20;
static const int kWritable = PROT_READ | PROT_WRITE;
static const int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

static sem_t finished;

__attribute__((always_inline)) static inline char* Fill(void* start,
                                                        size_t size) {
  REQUIRE(start != MAP_FAILED);
  memset(start, 1, size);
  __asm__ volatile("" : : "r"(start) : "memory");
  return start;
}

__attribute__((always_inline)) static inline char* Map(size_t size) {
  return Fill(mmap(NULL, size, kWritable, kPrivate, -1, 0), size);
}

__attribute__((always_inline)) static inline pthread_t Start(
    void* (*work)(void*), size_t stack_size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, work, NULL) == 0);
  sem_wait(&finished);
  return thread;
}

static void* Idle(void) {
  sem_post(&finished);
  for (;;) pause();
  return NULL;
}

SITE void UseStack(size_t size) {
  char array[size];
  Fill(array, size);
}

/* Some of each: 96 MiB in use, as much free, 64 MiB mapped, and 32 MiB each of
 * stacks, of a file and of shared memory. */

SITE void KeptBlocks(void) {
  for (int i = 0; i < 16 << 10; ++i) Fill(Allocate(1000), 1000);
}

/* A quarter survive, so that no allocator can give their pages back. */
SITE void ThinnedBlocks(void) {
  void** doomed = NULL;
  for (int i = 0; i < 32 << 10; ++i) {
    void** block = (void**)Fill(Allocate(1000), 1000);
    if (i % 4 == 0) continue;
    *block = doomed;
    doomed = block;
  }
  static pthread_barrier_t all_allocated;
  static int arrived;
  if (arrived++ == 0) pthread_barrier_init(&all_allocated, NULL, 4);
  sem_post(&finished);
  pthread_barrier_wait(&all_allocated);
  while (doomed != NULL) {
    void** next = *doomed;
    free(doomed);
    doomed = next;
  }
}

static void* HoldSomeOfEach(void* unused) {
  (void)unused;
  UseStack(8 * kMiB);
  KeptBlocks();
  ThinnedBlocks();
  return Idle();
}

SITE void StartWorkers(void) {
  for (int i = 0; i < 4; ++i) Start(HoldSomeOfEach, 16 * kMiB);
  for (int i = 0; i < 4; ++i) sem_wait(&finished);
}

SITE void OwnMapping(void) { Map(64 * kMiB); }

SITE void MappedFile(void) {
  const size_t size = 32 * kMiB;
  const int fd = open("data", O_RDWR | O_CREAT, 0600);
  REQUIRE(ftruncate(fd, (off_t)size) == 0);
  Fill(mmap(NULL, size, kWritable, MAP_SHARED, fd, 0), size);
}

SITE void SharedMemory(void) {
  Fill(mmap(NULL, 32 * kMiB, kWritable, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
       32 * kMiB);
}

static void Mixed(void) {
  StartWorkers();
  OwnMapping();
  MappedFile();
  SharedMemory();
}

/* Three ways for RSS to grow while the heap is flat. */

static void* Burst(void* unused) {
  (void)unused;
  void* blocks[8000];
  for (int i = 0; i < 8000; ++i) {
    blocks[i] = Fill(Allocate(4000), 4000);
    if (i % 64 == 63) Allocate(64);
  }
  for (int i = 0; i < 8000; ++i) free(blocks[i]);
  return Idle();
}

SITE void Scratch(void) { free(Allocate(60000)); }

static void Fragments(void) {
  for (int i = 0; i < 4; ++i) Start(Burst, kMiB);
  // This frees far more, but leaves no holes.
  for (int i = 0; i < 10000; ++i) Scratch();
}

SITE void MapSegment(void) { Map(kMiB); }

static void Mappings(void) {
  for (int i = 0; i < 100; ++i) MapSegment();
}

static void* Task(void* unused) {
  UseStack(256 << 10);
  sem_post(&finished);
  return unused;
}

SITE void SpawnTask(void) { Start(Task, kMiB); }
SITE void JoinedTask(void) { pthread_join(Start(Task, kMiB), NULL); }
SITE void DetachedTask(void) { pthread_detach(Start(Task, kMiB)); }

static void Threads(void) {
  for (int i = 0; i < 300; ++i) {
    JoinedTask();
    DetachedTask();
    SpawnTask();
  }
}

/* The rest. */

SITE void Untouched(void) { Fill(Allocate(1024 * kMiB), 32 * kMiB); }

SITE void OnlyRead(void) {
  const volatile char* block =
      mmap(NULL, 256 * kMiB, kWritable, kPrivate, -1, 0);
  for (size_t i = 0; i < 256 * kMiB; i += 4096) REQUIRE(block[i] == 0);
}

static void Sparse(void) {
  Untouched();
  OnlyRead();
}

SITE void Holed(void) {
  char* start = Map(16 * kMiB);
  munmap(start, kMiB);
  munmap(start + 4 * kMiB, 2 * kMiB);
  munmap(start + 13 * kMiB, 3 * kMiB);
}
SITE char* Covered(void) { return Map(8 * kMiB); }
SITE void Covering(char* start) {
  Fill(mmap(start, 3 * kMiB, kWritable, kPrivate | MAP_FIXED, -1, 0), 3 * kMiB);
}
SITE char* BeforeMove(void) { return Map(kMiB); }
SITE void Moved(char* start) {
  Fill(mremap(start, kMiB, 7 * kMiB, MREMAP_MAYMOVE), 7 * kMiB);
}
SITE void Break(void) {
  /* musl refuses. */
  char* start = sbrk((intptr_t)(6 * kMiB));
  if (start == MAP_FAILED) return;
  Fill(start, 6 * kMiB);
  sbrk(-(intptr_t)(2 * kMiB));
}
SITE void UnmappedUnseen(void) { syscall(SYS_munmap, Map(9 * kMiB), 9 * kMiB); }

static void Cuts(void) {
  Covering(Covered() + 2 * kMiB);
  Moved(BeforeMove());
  Break();
  Holed();
  UnmappedUnseen();
}

static void MappedUnseen(void) {
  const long start =
      syscall(SYS_mmap, NULL, 64 * kMiB, kWritable, kPrivate, -1, 0L);
  Fill((void*)start, 64 * kMiB); /* NOLINT(performance-no-int-to-ptr) */
  /* What follows a file of data is not that file's static data. */
  const int fd = open("data", O_RDWR | O_CREAT, 0600);
  void* first_page = (void*)start; /* NOLINT(performance-no-int-to-ptr) */
  REQUIRE(mmap(first_page, 1, kWritable, MAP_SHARED | MAP_FIXED, fd, 0) ==
          first_page);
  Allocate(16 * kMiB);
}

SITE void MappedZeroes(void) {
  const int fd = open("/dev/zero", O_RDWR);
  Fill(mmap(NULL, 16 * kMiB, kWritable, MAP_PRIVATE, fd, 0), 16 * kMiB);
  Allocate(16 * kMiB);
}

SITE void LoadModel(void) {
  for (int i = 0; i < 25; ++i) Fill(Allocate(4 * kMiB), 4 * kMiB);
}

SITE void Work(void) {
  for (int i = 0; i < 5 << 10; ++i) Fill(Allocate(1000), 1000);
}

static void Prefork(void) {
  LoadModel();
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  for (int i = 0; i < 8; ++i) {
    char byte = 0;
    if (fork() == 0) {
      Work();
      REQUIRE(write(ready[1], &byte, 1) == 1);
      Idle();
    }
    REQUIRE(read(ready[0], &byte, 1) == 1);
  }
}

SITE void* Table(void) { return Fill(Allocate(8 * kMiB), 8 * kMiB); }

/* Workers keep the parent's tables, and pass as much through the same stack. */
static void Rebuilders(void) {
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  char byte = 0;
  for (volatile int round = 0; round < 3; ++round) {
    if (round != 0 && fork() != 0) {
      REQUIRE(read(ready[0], &byte, 1) == 1);
      continue;
    }
    for (volatile int i = 0; i < 5; ++i) {
      void* table = Table();
      if (round != 0) free(table);
    }
    if (round == 0) continue;
    REQUIRE(write(ready[1], &byte, 1) == 1);
    Idle();
  }
}

/* Each worker's pages are shared with its own child, at the same addresses. */
static void Generations(void) {
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  for (int i = 0; i < 4; ++i) {
    char byte = 0;
    if (fork() == 0) {
      Map(32 * kMiB);
      if (fork() == 0) REQUIRE(write(ready[1], &byte, 1) == 1);
      Idle();
    }
    REQUIRE(read(ready[0], &byte, 1) == 1);
  }
}

static void Stale(void) {
  syscall(SYS_munmap, mmap(NULL, 128 * kMiB, kWritable, kPrivate, -1, 0),
          128 * kMiB);
  for (int i = 0; i < 800; ++i) Fill(Allocate(140 << 10), 140 << 10);
}

SITE void Committed(void) {
  char* start = mmap(NULL, 256 * kMiB, PROT_NONE, kPrivate, -1, 0);
  REQUIRE(mprotect(start + kMiB, 64 * kMiB, kWritable) == 0);
  Fill(start + kMiB, 64 * kMiB);
}

SITE void Vast(void) {
  Fill(mmap(NULL, kMiB << 20, kWritable, kPrivate | MAP_NORESERVE, -1, 0),
       64 * kMiB);
}

static void Static(void) {
  static char array[64 << 20];
  Fill(array, sizeof array);
  Allocate(16 * kMiB);
}

static void Small(void) {
  for (int i = 0; i < 6; ++i) KeptBlocks();
}

/* Two patterns that are safe without heapsift, and must stay so. */

static void Pieces(void) {
  const size_t size = 500 << 10;
  for (int round = 0; round < 1000; ++round) {
    char* start = mmap(NULL, 3 * size, PROT_NONE, kPrivate, -1, 0);
    munmap(start, 3 * size);
    for (char* at = start; at < start + 3 * size; at += size) {
      REQUIRE(mmap(at, size, kWritable, kPrivate, -1, 0) == at);
    }
  }
}

static void* HideOwnId(void* last_byte) {
  munmap((char*)last_byte - 4095, 1);
  sem_post(&finished);
  return NULL;
}

static void* StartThreadsThatFreeTheirIds(void* unused) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  for (int i = 0; i < 20000; ++i) {
    void* page = mmap(NULL, 1, kWritable, kPrivate, -1, 0);
    REQUIRE(pthread_create(page, &attributes, HideOwnId, (char*)page + 4095) ==
            0);
    if (i >= 8) sem_wait(&finished);
  }
  return unused;
}

static void FreedIds(void) {
  pthread_t other;
  REQUIRE(pthread_create(&other, NULL, StartThreadsThatFreeTheirIds, NULL) ==
          0);
  StartThreadsThatFreeTheirIds(NULL);
  pthread_join(other, NULL);
}

static void* KeepChanging(void* unused) {
  sem_post(&finished);
  void* blocks[512] = {NULL};
  for (unsigned seed = 1;;) {
    const size_t index = rand_r(&seed) % 512;
    const size_t size = 1 + rand_r(&seed) % (16 << index % 16);
    free(blocks[index]);
    blocks[index] = Fill(Allocate(size), size);
    if (index == 0) munmap(Map(kMiB), kMiB);
    if (index == 1) JoinedTask();
  }
  return unused;
}

static void Busy(void) {
  for (int i = 0; i < 2; ++i) Start(KeepChanging, kMiB);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenes[] = {{"mixed", Mixed},         {"fragments", Fragments},
                 {"mappings", Mappings},   {"threads", Threads},
                 {"sparse", Sparse},       {"cuts", Cuts},
                 {"unseen", MappedUnseen}, {"zeroes", MappedZeroes},
                 {"prefork", Prefork},     {"rebuilders", Rebuilders},
                 {"busy", Busy},           {"generations", Generations},
                 {"stale", Stale},         {"committed", Committed},
                 {"vast", Vast},           {"static", Static},
                 {"small", Small},         {"pieces", Pieces},
                 {"freed_ids", FreedIds}};
  sem_init(&finished, 0, 0);
  for (size_t i = 0; argc > 1 && i < sizeof kScenes / sizeof *kScenes; ++i) {
    if (strcmp(argv[1], kScenes[i].name) != 0) continue;
    kScenes[i].run();
    dprintf(1, "ready\n");
    Idle();
  }
  return 2;
}

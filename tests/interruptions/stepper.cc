// Stops, abandons or forks a thread at every instruction of the profiler, while
// a bystander thread allocates, frees and dumps. A bystander that had to wait
// would hang the program. It prints the blocks that each site holds, and ends
// with _exit, so that its ledger stays.

#include <dirent.h>
#include <dlfcn.h>
#include <heapsift/heapsift.h>
#include <semaphore.h>

#include <csetjmp>
#include <csignal>
#include <random>
#include <span>
#include <thread>

#include "tests/harness/subject.h"
#include "tests/interruptions/single_step.h"

namespace heapsift::subject {
namespace {

constexpr size_t kBlockBytes = 100;

std::minstd_rand seeded_random(1);  // NOLINT(cert-msc51-cpp)
int interruptions = 0;
int victim_blocks = 0;
int bystander_blocks = 0;
int later_blocks = 0;

sem_t asked;
sem_t answered;
void (*errand)() = nullptr;

void Await(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) {
  }
}

// Returns once the bystander has done `work`.
void SendBystander(void (*work)()) {
  errand = work;
  sem_post(&asked);
  Await(answered);
}

void RecordEverything() { REQUIRE(heapsift_set_sample_bytes(1) == 0); }
void Dump() { REQUIRE(heapsift_dump(nullptr, 0) == 0); }

// Nothing is sampled until now, so the first sample is one that gets stepped.
void Begin() {
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  std::thread([] {
    while (true) {
      Await(asked);
      errand();
      sem_post(&answered);
    }
  }).detach();
  SendBystander([] { Churn(1); });
  SendBystander(RecordEverything);
  RecordEverything();
}

[[noreturn]] void End() {
  dprintf(STDOUT_FILENO, "%d %d %d %d\n", interruptions, victim_blocks,
          bystander_blocks, later_blocks);
  _exit(0);
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): each depth is a new stack.
SITE void* VictimSite(int depth) {
  return Opaque(depth > 0 ? VictimSite(depth - 1) : std::malloc(kBlockBytes));
}

SITE void BystanderSite() {
  Churn(kBlockBytes);
  Leak(kBlockBytes);
  ++bystander_blocks;
}

SITE void LaterSite() {
  Leak(kBlockBytes);
  ++later_blocks;
}

namespace {

void CarryOn() {
  BystanderSite();
  if (seeded_random() % 128 == 0) Dump();
}

// Enough new stacks and live samples to make every table and the ledger grow.
void SampleAndFree() {
  for (int i = 0; i < 40; ++i) {
    std::free(VictimSite(i % 4));
    Opaque(VictimSite(i % 8));
    ++victim_blocks;
  }
  std::free(std::realloc(VictimSite(0), 2 * kBlockBytes));
}

// Once for each instruction, since a thread that loses every race never ends.
template <void (*kWork)()>
bool StopFor(const Step& step) {
  if (step.is_first_visit) {
    ++interruptions;
    SendBystander(kWork);
  }
  return true;
}

template <void (*kOperation)()>
void Stop() {
  RunStepped(kOperation, StopFor<CarryOn>);
}

// Static, since a handler fills it.
unsigned char* instructions[1 << 15];
size_t instruction_count = 0;

std::span<unsigned char*> InstructionsOf(void (*operation)()) {
  RunStepped(operation, [](const Step& step) {
    REQUIRE(instruction_count < std::size(instructions));
    if (step.is_first_visit)
      instructions[instruction_count++] = step.instruction;
    return true;
  });
  return {instructions, instruction_count};
}

// Each call has a stack that is new, or nearly.
void SampleAndFreeOne() {
  static int calls = 0;
  std::free(std::realloc(VictimSite(++calls % 120), kBlockBytes));
}

void JumpOut() {
  static sigjmp_buf escape;
  // The first sample's work is done once, and with signals blocked.
  LaterSite();
  static const std::span<unsigned char*> kAll =
      InstructionsOf(SampleAndFreeOne);
  // Twice, so that each instruction is also met after jumps from all the
  // others.
  for (static size_t turn = 0; turn < 2 * kAll.size(); ++turn) {
    if (sigsetjmp(escape, 1) == 0) {
      RunUntil(kAll[turn % kAll.size()], SampleAndFreeOne,
               [](const Step& step) {
                 if (step.takes_signals) siglongjmp(escape, 1);
                 return false;
               });
    } else {
      ++interruptions;
    }
    LaterSite();
    SendBystander(BystanderSite);
  }
}

// Each thread that meets its breakpoint stays there for good.
void AbandonDumps() {
  static sem_t settled;
  sem_init(&settled, 0, 0);
  LaterSite();
  const std::span<unsigned char*> all = InstructionsOf(Dump);
  while (interruptions < 100) {
    std::thread([instruction = all[seeded_random() % all.size()]] {
      RunUntil(instruction, Dump, [](const Step& /*step*/) {
        ++interruptions;
        sem_post(&settled);
        while (true) pause();
        return false;
      });
      sem_post(&settled);
    }).detach();
    Await(settled);
    SendBystander(BystanderSite);
    SendBystander(Dump);
  }
}

bool is_child = false;

bool ForkHere(const Step& step) {
  if (!step.is_first_visit || !step.takes_signals) return true;
  ++interruptions;
  const pid_t child = _Fork();
  is_child = child == 0;
  int status = -1;
  REQUIRE(is_child || (waitpid(child, &status, 0) == child && status == 0));
  return !is_child;
}

// Each child finishes what the parent had begun, and all the rest.
void Fork() {
  RunStepped(SampleAndFree, ForkHere);
  if (is_child) std::exit(0);
}

void SignalDumps() {
  RunStepped(SampleAndFree, [](const Step& step) {
    if (step.is_first_visit && step.takes_signals && seeded_random() % 8 == 0) {
      ++interruptions;
      raise(SIGUSR2);
    }
    return true;
  });
}

int CountFiles() {
  DIR* directory = opendir(".");
  int count = 0;
  while (const dirent* entry = readdir(directory))
    count += entry->d_name[0] != '.' ? 1 : 0;
  closedir(directory);
  return count;
}

// With a period of 1 ms.
void OutlastThePeriod() {
  LaterSite();
  usleep(20'000);
  RunStepped(SampleAndFreeOne, [](const Step& step) {
    // Only a dump keeps signals blocked for this long.
    static int blocked_steps = 0;
    blocked_steps = step.takes_signals ? 0 : blocked_steps + 1;
    if (blocked_steps < 20'000) return true;
    ++interruptions;
    SendBystander([] {
      const int before = CountFiles();
      for (int i = 0; i < 10; ++i) {
        usleep(10'000);
        BystanderSite();
      }
      REQUIRE(CountFiles() == before);
    });
    return false;
  });
}

void (*start_profiler)(const char*) = nullptr;
void (*stop_profiler)() = nullptr;

void StartAndStop() {
  start_profiler("session");
  stop_profiler();
}

void StopFromHandler() {
  raise(SIGTERM);
  StartAndStop();
}

void StopSessions() {
  start_profiler = reinterpret_cast<decltype(start_profiler)>(
      dlsym(RTLD_DEFAULT, "HeapProfilerStart"));
  stop_profiler = reinterpret_cast<decltype(stop_profiler)>(
      dlsym(RTLD_DEFAULT, "HeapProfilerStop"));
  signal(SIGTERM, [](int) { stop_profiler(); });
  LaterSite();
  RunStepped(StartAndStop, StopFor<StopFromHandler>);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  Begin();
  const int status = RunScenario(argc, argv,
                                 {{"stop_in_samples", Stop<SampleAndFree>},
                                  {"stop_in_dump", Stop<Dump>},
                                  {"stop_in_sessions", StopSessions},
                                  {"jump_out", JumpOut},

                                  {"abandon_dumps", AbandonDumps},
                                  {"fork", Fork},
                                  {"signal_dumps", SignalDumps},
                                  {"outlast_period", OutlastThePeriod}});
  if (status != 0) return status;
  End();
}

// Lives in a memory cgroup.

#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

void Take(int mebibytes) {
  constexpr size_t kBlock = 1 << 20;
  for (int i = 0; i < mebibytes; ++i)
    Opaque(std::memset(Opaque(std::malloc(kBlock)), 1, kBlock));
}

void Wait() {
  std::puts("waiting");
  std::fflush(stdout);
  while (true) pause();
}

void Idle() {
  Take(8);
  Wait();
}

void LoseMainThread() {
  std::thread(Wait).detach();
  pthread_exit(nullptr);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  namespace subject = heapsift::subject;
  return subject::RunScenario(argc, argv,
                              {{"grow", [] { subject::Take(256); }},
                               {"idle", subject::Idle},
                               {"lose_main_thread", subject::LoseMainThread}});
}

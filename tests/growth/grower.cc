// Scenes with a known verdict, peak or leak. The first argument names one.

#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <deque>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

constexpr size_t kMiB = 1 << 20;

SITE void LoadConfig() {
  for (int i = 0; i < 20'000; ++i) Opaque(std::malloc(1000));
}
SITE void* ParseRequest() { return Opaque(std::malloc(4096)); }
SITE void OnRetry() { Opaque(std::malloc(20'000)); }
SITE void* MapSegment() {
  return std::memset(mmap(nullptr, 64 << 10, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                     1, 64 << 10);
}
SITE void LostSegment() { Opaque(MapSegment()); }
SITE void* QueuedSegment() { return Opaque(MapSegment()); }
SITE void SpawnTask() {
  pthread_t thread{};
  REQUIRE(pthread_create(
              &thread, nullptr, [](void* unused) { return unused; }, nullptr) ==
          0);
}
SITE void* Enlarge(void* buffer, size_t size) {
  return std::memset(std::realloc(buffer, size), 1, size);
}
SITE void Leaky() { Opaque(std::malloc(100)); }
SITE void CopyName() { Opaque(strdup(Opaque("a name"))); }
SITE void* Spike() { return Opaque(std::malloc(100'000)); }

namespace {

// OnRetry leaks 2 MB/s from the third second on. It prints each second.
void Serve(bool with_regions) {
  LoadConfig();
  std::deque<void*> requests;
  std::deque<void*> segments;
  const auto start = std::chrono::steady_clock::now();
  for (int tick = 1; tick < 10'000; ++tick) {
    for (int i = 0; i < 100; ++i) requests.push_back(ParseRequest());
    for (; requests.size() > 5000; requests.pop_front())
      std::free(requests.front());
    if (tick > 200) OnRetry();
    if (with_regions) {
      LostSegment();
      if (tick % 5 == 0) SpawnTask();
      segments.push_back(QueuedSegment());
      for (; segments.size() > 150; segments.pop_front())
        munmap(segments.front(), 64 << 10);
    }
    if (tick % 100 == 0) std::cout << tick / 100 << " s" << std::endl;
    std::this_thread::sleep_until(start + std::chrono::milliseconds(10 * tick));
  }
}

// Calls `step` with 1, 2 and so on, 20 times a second. It prints each second.
void Repeat(const std::function<void(size_t)>& step) {
  const auto start = std::chrono::steady_clock::now();
  for (size_t tick = 1; tick < 1000; ++tick) {
    step(tick);
    if (tick % 20 == 0) dprintf(STDOUT_FILENO, "%zu s\n", tick / 20);
    std::this_thread::sleep_until(start + std::chrono::milliseconds(50 * tick));
  }
}

// By 4 MB/s in all, with no other allocation.
void GrowBuffers(size_t count) {
  std::vector<void*> buffers(count);
  Repeat([&](size_t tick) {
    for (void*& buffer : buffers)
      buffer = Enlarge(buffer, tick * 200'000 / count);
  });
}

// One buffer fills by 4 MB/s, and doubles when it is full.
void DoubleBuffer() {
  void* buffer = nullptr;
  size_t capacity = 100'000;
  Repeat([&](size_t tick) {
    if (tick * 200'000 > capacity) buffer = Enlarge(buffer, capacity *= 2);
  });
}

// Only 4 MiB of the reservation is ever in use.
void SlideWindow() {
  auto* start = static_cast<char*>(mmap(nullptr, 1024 * kMiB, PROT_NONE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Repeat([&](size_t tick) {
    REQUIRE(mprotect(start + tick * kMiB, kMiB, PROT_READ | PROT_WRITE) == 0);
    std::memset(start + tick * kMiB, 1, kMiB);
    if (tick <= 4) return;
    madvise(start + (tick - 4) * kMiB, kMiB, MADV_DONTNEED);
    REQUIRE(mprotect(start + (tick - 4) * kMiB, kMiB, PROT_NONE) == 0);
  });
}

void LeakStream() {
  char* text = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  std::fprintf(stream, "%100000d", 1);
  std::fclose(stream);
}

// Both allocate at one site after the fork, and only the parent frees.
void LeakAfterFork() {
  const pid_t child = fork();
  void* block = Spike();
  if (child == 0) std::exit(0);
  std::free(block);
  wait(nullptr);
}

// Returns false if malloc fails.
bool HoldSteady(size_t mebibytes, size_t turnovers) {
  std::vector<void*> blocks(mebibytes * kMiB / 4096);
  for (size_t i = 0; i < turnovers * blocks.size(); ++i) {
    void*& block = blocks[i % blocks.size()];
    std::free(block);
    block = ParseRequest();
    if (block == nullptr) return false;
  }
  for (void* block : blocks) std::free(block);
  return true;
}

// Each of these leaves something behind in its library.
void UseLibraries() {
  std::ios::sync_with_stdio(false);
  std::setlocale(LC_ALL, "C.UTF-8");
  std::printf("%s\n", getpwuid(0)->pw_name);
  std::cout.imbue(std::locale("C.UTF-8"));
  const std::time_t now = std::time(nullptr);
  std::cout << std::localtime(&now)->tm_year << 1.5 << std::endl;
  addrinfo* found = nullptr;
  if (getaddrinfo("localhost", nullptr, nullptr, &found) == 0)
    freeaddrinfo(found);
  static const std::map<int, std::string> kFreedAtExit = {
      {1, std::string(100, 'x')}};
  std::thread([] {
    thread_local const std::string kName(100, 'y');
    Opaque(kName.data());
  }).join();
}

void LeakSome() {
  for (int i = 0; i < 100; ++i) Leaky();
}

void Fork(bool child_leaks) {
  void* parents = Spike();
  if (fork() == 0) {
    std::free(ParseRequest());
    if (child_leaks) LeakSome();
    std::exit(0);
  }
  wait(nullptr);
  std::free(parents);
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  const std::string_view scene = argv[1];
  if (scene == "serve" || scene == "regions") Serve(scene == "regions");
  if (scene == "steady")
    return HoldSteady(std::stoul(argv[2]), std::stoul(argv[3])) ? 0 : 3;
  if (scene == "buffers") GrowBuffers(std::stoul(argv[2]));
  if (scene == "doubling") DoubleBuffer();
  if (scene == "drained") {
    Repeat([](size_t tick) {
      for (int i = 0; i < 5 && tick <= 120; ++i) OnRetry();
    });
  }
  if (scene == "master") {
    LoadConfig();
    if (fork() == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      Serve(false);
    }
    wait(nullptr);
  }
  if (scene == "bereaved") {
    LoadConfig();
    const pid_t worker = fork();
    if (worker == 0) {
      LoadConfig();
      std::raise(SIGSTOP);
    }
    waitpid(worker, nullptr, WUNTRACED);
    kill(worker, SIGKILL);
    waitpid(worker, nullptr, 0);
    Serve(false);
  }
  if (scene == "window") SlideWindow();
  if (scene == "untouched")
    Repeat([](size_t /*tick*/) { Opaque(std::malloc(16 * kMiB)); });
  if (scene == "stream") LeakStream();
  if (scene == "same_site") LeakAfterFork();
  if (scene == "clean") UseLibraries();
  if (scene.starts_with("leak")) LeakSome();
  if (scene == "copy") CopyName();
  if (scene == "string") Opaque(new std::string(1000, 'x'));
  if (scene.starts_with("fork")) Fork(scene == "fork_and_leak");
  if (scene.starts_with("peak")) {
    std::vector<void*> blocks(2500);
    for (void*& block : blocks) block = Spike();
    for (void* block : blocks) std::free(block);
  }
  if (scene.ends_with("_and_quit")) _exit(0);
  return scene == "leak_and_fail" ? 7 : 0;
}

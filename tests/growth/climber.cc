// Ways to grow that a site's surviving blocks alone do not show.
// usage: climber SCENE. It prints each second.

#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kBlock = 4096;

[[gnu::always_inline]] inline void* Filled(size_t size) {
  return Opaque(std::memset(Opaque(std::malloc(size)), 1, size));
}

}  // namespace

SITE void* Store() { return Filled(kBlock); }
SITE void* Append(void* buffer, size_t size, size_t more) {
  auto* grown = static_cast<char*>(std::realloc(buffer, size + more));
  return Opaque(std::memset(grown + size, 1, more)) != nullptr ? grown
                                                               : nullptr;
}
using History = std::vector<std::array<char, 64>>;
SITE void Record(History& history) { history.emplace_back(); }
SITE void Slowing() { Filled(kBlock); }
SITE void Halving() { Filled(kBlock); }
SITE void Hastening() { Filled(kBlock); }
SITE void BigLeak() { Filled(32'000); }
SITE void SmallLeak() { Filled(1100); }
SITE void LoadConfig() { Filled(20 * kMiB); }
SITE char* ReserveArena(bool by_malloc) {
  constexpr size_t kSize = 1024 * kMiB;
  return static_cast<char*>(Opaque(
      by_malloc ? std::malloc(kSize)
                : mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)));
}
SITE void StartRequest() {
  std::thread([] {
    std::array<char, 100'000> buffer;
    Opaque(std::memset(buffer.data(), 1, buffer.size()));
    pause();
  }).detach();
}

template <size_t kNumber>
[[gnu::noipa]] void Handler() {
  Filled(kBlock + kNumber % 8);
}
template <size_t... kNumbers>
constexpr auto Handlers(std::index_sequence<kNumbers...> /*numbers*/) {
  return std::array<void (*)(), sizeof...(kNumbers)>{Handler<kNumbers>...};
}
SITE void Dispatch(size_t number) {
  static constexpr auto kHandlers = Handlers(std::make_index_sequence<500>());
  kHandlers[number % kHandlers.size()]();
  Opaque(&number);
}

namespace {

// Calls `step` with the time, a hundred times a second.
void Live(const std::function<void(double)>& step) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (int second = 1; second < 300; usleep(10'000)) {
    const double time =
        std::chrono::duration<double>(Clock::now() - start).count();
    step(time);
    if (time > second) dprintf(STDOUT_FILENO, "%d s\n", second++);
  }
}

// Calls `once` until it has been called `total` times in all.
class Counter {
 public:
  void RiseTo(double total, const std::function<void()>& once) {
    for (; static_cast<double>(done_) < total; ++done_) once();
  }

 private:
  size_t done_ = 0;
};

std::minstd_rand dice;

// 4 MiB/s, and each entry is replaced every three seconds or so.
void RewriteTable() {
  std::vector<void*> table;
  table.reserve(1 << 20);
  Counter rewrites;
  Live([&](double time) {
    while (static_cast<double>(table.size()) <= 1024 * time)
      table.push_back(Store());
    rewrites.RiseTo(1024 * time * time / 6, [&] {
      std::free(std::exchange(table[dice() % table.size()], Store()));
    });
  });
}

// 4 MiB/s.
void AppendToBuffers() {
  std::vector<std::pair<void*, size_t>> buffers(2000);
  Counter appends;
  Live([&](double time) {
    appends.RiseTo(16'384 * time, [&] {
      auto& [buffer, size] = buffers[dice() % buffers.size()];
      buffer = Append(buffer, std::exchange(size, size + 256), 256);
    });
  });
}

// 4 MiB/s, in vectors that all double at about the same time.
void KeepHistories() {
  std::vector<History> histories(200);
  Counter events;
  Live([&](double time) {
    events.RiseTo(65'536 * time,
                  [&] { Record(histories[dice() % histories.size()]); });
  });
}

// 6 MiB/s.
void Spread() {
  Counter requests;
  Live([&](double time) {
    requests.RiseTo(1536 * time, [] { Dispatch(dice()); });
  });
}

// After 12 s they grow by 1.5, 2 and 8 MiB/s.
void ChangePaces() {
  std::array<Counter, 3> blocks;
  Live([&](double time) {
    blocks[0].RiseTo(256 * 3 * std::sqrt(12 * time), Slowing);
    blocks[1].RiseTo(256 * std::min(4 * time, 12 + 2 * time), Halving);
    blocks[2].RiseTo(256 * time * time / 3, Hastening);
  });
}

// 5 MiB/s, with no call that heapsift sees.
void Touch(bool by_malloc) {
  char* next = ReserveArena(by_malloc);
  Counter pages;
  Live([&](double time) {
    pages.RiseTo(1280 * std::min(time, 150.0),
                 [&] { *Opaque(next += kBlock) = 1; });
  });
}

// Enough for the library to keep reading RSS.
void ServeRequest() { std::free(Filled(100'000)); }

// Two workers write to `pages_per_second` of their parent's 200 MiB each. The
// parent may leak 5 MiB/s.
void ShareWithWorkers(double pages_per_second, bool leaks = false) {
  std::vector<void*> blocks(200 * kMiB / kBlock);
  for (void*& block : blocks) block = Store();
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDOUT_FILENO);
    auto next = blocks.begin();
    Counter pages;
    Live([&](double time) {
      ServeRequest();
      pages.RiseTo(
          std::min(pages_per_second * time, static_cast<double>(blocks.size())),
          [&] { *Opaque(static_cast<char*>(*next++)) = 2; });
    });
    _exit(0);
  }
  Counter leaked;
  Live([&](double time) {
    ServeRequest();
    leaked.RiseTo(leaks ? 1280 * time : 0, Store);
  });
}

// 5 MiB/s, all of which is freed once, after 6 s.
void DropOnce() {
  std::vector<void*> blocks;
  blocks.reserve(1 << 20);
  Counter made;
  bool has_dropped = false;
  Live([&](double time) {
    if (time > 6 && !std::exchange(has_dropped, true)) {
      for (; !blocks.empty(); blocks.pop_back()) std::free(blocks.back());
    }
    made.RiseTo(1280 * time, [&] { blocks.push_back(Store()); });
  });
}

// The load lasts for 8 s.
void PauseLoad() {
  Counter requests;
  Live([&](double time) {
    requests.RiseTo(300 * std::min(time, 8.0), [] {
      BigLeak();
      SmallLeak();
    });
  });
}

// 50 threads a second.
void LeakThreads() {
  LoadConfig();
  Counter threads;
  Live([&](double time) {
    threads.RiseTo(50 * std::min(time, 30.0), StartRequest);
  });
}

// At most 20 MiB is in use. Each round leaves holes that are too small for the
// next, and so RSS grows by 20 MiB a round.
void Fragment() {
  std::vector<void*> blocks;
  blocks.reserve(1 << 17);
  for (size_t size = 300; size < 120'000; size = 2 * size + 100) {
    while (blocks.size() < 20 * kMiB / size) blocks.push_back(Filled(size));
    usleep(600'000);
    for (; !blocks.empty(); blocks.pop_back()) {
      if (blocks.size() % 2 == 0 ||
          Opaque(std::realloc(blocks.back(), 16)) == nullptr)
        std::free(blocks.back());
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::map<std::string, std::function<void()>> scenes = {
      {"table", RewriteTable},
      {"buffers", AppendToBuffers},
      {"histories", KeepHistories},
      {"spread", Spread},
      {"paces", ChangePaces},
      {"touched_mapping", [] { Touch(false); }},
      {"touched_block", [] { Touch(true); }},
      {"shared", [] { ShareWithWorkers(0); }},
      {"copied", [] { ShareWithWorkers(1280); }},
      {"copied_and_leaked", [] { ShareWithWorkers(1280, true); }},
      {"drop", DropOnce},
      {"pause", PauseLoad},
      {"threads", LeakThreads},
      {"fragments", Fragment}};
  scenes.at(argv[1])();
}

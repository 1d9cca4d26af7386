// Usage: loser SCENE [ENDING]
//
// Plays a scene for the gate, and then ends by return, exit, _exit or
// quick_exit. It is built without optimisation, which leaves the most stale
// pointers on its stack.

#include <fts.h>
#include <iconv.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr int kTimes = 100;

struct Pair {
  void* first;
  void* second;
};

void* volatile kept = nullptr;
thread_local void* volatile kept_by_thread = nullptr;

void LoseOne() { [[maybe_unused]] void* volatile block = std::malloc(77); }

void* MakeBody() { return std::malloc(5000); }
void LoseWithBody() {
  [[maybe_unused]] Pair* volatile head = new Pair{MakeBody(), nullptr};
}

void LoseCycle() {
  auto* one = new Pair();
  one->first = new Pair{one, nullptr};
}

// The block that is kept is the one that pointed to the lost one.
void LoseBehindStalePointer() {
  using Row = std::array<void*, 8>;
  auto* row = new Row();
  row->at(5) = std::malloc(77);
  delete row;
  kept = new Row;
}

void KeepInSlack() {
  auto** row = static_cast<void**>(std::malloc(8));
  row[malloc_usable_size(row) / sizeof(void*) - 1] = std::malloc(77);
  kept = static_cast<void*>(row);
}

void KeepInRunningThread() {
  std::array<int, 2> ready = {};
  if (pipe(ready.data()) != 0) std::abort();
  std::thread([fd = ready[1]] {
    void* volatile block = std::malloc(77);
    kept_by_thread = std::malloc(78);
    if (write(fd, "", 1) == 1) pause();
    std::free(block);
  }).detach();
  char byte = 0;
  if (read(ready[0], &byte, 1) != 1) std::abort();
}

// It is still at work when main returns.
void GrowListInThread() {
  std::thread([] {
    for (;; usleep(100)) kept = new Pair{kept, nullptr};
  }).detach();
  usleep(50'000);
}

// glibc's bins then point to the last word of each lost block.
void LoseBeforeFreeChunks() {
  std::thread(pause).detach();
  std::array<void*, 20> neighbours = {};
  for (size_t i = 0; i < neighbours.size(); ++i) {
    [[maybe_unused]] void* volatile block = std::malloc(8008);
    neighbours[i] = std::malloc(1100 + 64 * (i / 2));
  }
  kept = new Pair{std::malloc(5000), nullptr};
  for (void* block : neighbours) std::free(block);
  static_cast<Pair*>(kept)->second = std::malloc(60'000);
}

void LoseOneAmongMany() {
  LoseOne();
  std::vector<void*> blocks(200'000);
  for (void*& block : blocks) block = std::malloc(8);
  for (void* block : blocks) std::free(block);
}

void InChild(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

void Spawn(char* program, char** environment) {
  std::array<char*, 2> arguments = {program, nullptr};
  pid_t child = 0;
  if (posix_spawn(&child, program, nullptr, nullptr, arguments.data(),
                  environment) == 0)
    waitpid(child, nullptr, 0);
}

// What libc hands out, and the program should have given back.
void TakeFromLibc(std::string_view what) {
  pthread_attr_t attributes;
  if (what == "iconv") iconv_open("UTF-16", "ISO-8859-2");
  if (what == "getattr") pthread_getattr_np(pthread_self(), &attributes);
  if (what == "affinity") {
    const cpu_set_t cores = {{1}};
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
  }
  if (what == "spawn") {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, 9);
  }
  if (wordexp_t words; what == "wordexp")
    wordexp("one two", &words, WRDE_NOCMD);
  if (std::string root = "/"; what == "fts") {
    const std::array<char*, 2> roots = {root.data(), nullptr};
    fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 0;
  const std::string_view ending = argc > 2 ? argv[2] : "";
  const std::string_view scene = argv[1];
  const std::map<std::string_view, std::function<void()>> scenes = {
      {"one", LoseOne},
      {"body", LoseWithBody},
      {"cycle", LoseCycle},
      {"stale", LoseBehindStalePointer},
      {"in_thread", [] { std::thread(LoseOne).join(); }},
      {"thread_local",
       [] { std::thread([] { kept_by_thread = std::malloc(77); }).join(); }},
      {"in_child", [] { InChild(LoseOne); }},
      {"before_free", LoseBeforeFreeChunks},
      {"many", LoseOneAmongMany},
      {"global", [] { kept = std::malloc(77); }},
      {"inside", [] { kept = &static_cast<char*>(std::malloc(77))[9]; }},
      {"slack", KeepInSlack},
      {"running_thread", KeepInRunningThread},
      {"runtime",
       [] {
         std::printf("%p\n",
                     static_cast<void*>(std::fopen("/etc/passwd", "r")));
         setenv("SOME_NEW_VARIABLE", "1", 1);
       }},
      {"killed_child",
       [] {
         InChild([] {
           kept = std::malloc(77);
           raise(SIGKILL);
         });
       }},
      {"busy_thread", GrowListInThread},
      {"orphan",
       [] {
         if (fork() == 0) LoseOne();
       }},
      {"daemon",
       [] {
         LoseOne();
         if (daemon(1, 1) != 0) std::abort();
       }},
      {"spawns", [&] { Spawn(argv[0], environ); }},
      {"spawns_bare", [&] { Spawn(argv[0], nullptr); }},
      {"maps",
       [] {
         constexpr size_t kSize = 100 << 20;
         kept = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
       }},
      {"untouched", [] { kept = std::calloc(400, 1 << 20); }},
  };
  if (const auto found = scenes.find(scene); found != scenes.end()) {
    found->second();
  } else {
    for (int i = 0; i < kTimes; ++i) TakeFromLibc(scene);
  }
  // Last, so that its frame is where those of exit will be.
  if (scene == "last") LoseOne();
  if (ending == "exit") std::exit(0);
  if (ending == "_exit") _exit(0);
  if (ending == "quick_exit") std::quick_exit(0);
  return 0;
}

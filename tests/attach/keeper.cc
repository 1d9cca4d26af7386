// Programs with a heap from before the attach. Each prints "ready", and then a
// line for each round of its work.
// usage: keeper SCENE PLUGIN SUCCESSOR

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/harness/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

// The few declarations that it takes to use libxml2 and libcurl.
extern "C" {
void* xmlReadMemory(const char*, int, const char*, const char*, int);
void xmlFreeDoc(void*);
void* xmlDocGetRootElement(void*);
char* xmlNodeGetContent(void*);
extern void (*xmlFree)(void*);  // NOLINT: its own name.
void* curl_easy_init();
int curl_easy_setopt(void*, int, ...);
int curl_easy_perform(void*);
void curl_easy_cleanup(void*);
}

struct Session {
  virtual ~Session() = default;
  char text[4000] = "x";
};

std::list<Session> g_sessions;
std::vector<void*> g_cache;
void (*volatile g_release)(void*);

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kBlock = 4096;

[[gnu::noinline]] void* Filled(size_t size) {
  return memset(malloc(size), 1, size);
}

SITE void FillCache() {
  while (g_cache.size() < 64 * kMiB / kBlock) g_cache.push_back(Filled(kBlock));
}
SITE void Leak() {
  for (int i = 0; i < 10; ++i) g_sessions.emplace_back();
}
SITE void Lose() {
  for (size_t i = 0; i < 16 * kMiB / 1000; ++i) Filled(1000);
}
SITE void Replace(size_t round) {
  for (size_t i = 0; i < 10; ++i) {
    void*& entry = g_cache[(10 * round + i) % g_cache.size()];
    free(entry);
    entry = Filled(kBlock);
  }
}

SITE void Lengthen(size_t size) {
  for (void*& block : g_cache) block = memset(realloc(block, size), 1, size);
}

// Blocks of many sizes, a thousand of them at a time.
SITE void ChurnThrough(void (*volatile* release)(void*)) {
  static void* blocks[1000];
  static std::minstd_rand random(1);
  for (void*& block : blocks) {
    (*release)(block);
    block = Filled(16 + random() % 2000);
  }
}

SITE void UseLibraries() {
  constexpr int kUrl = 10002;
  for (int i = 0; i < 20; ++i) {
    const std::string text = "<a><b>" + std::string(20'000, 'x') + "</b></a>";
    void* document = xmlReadMemory(text.data(), static_cast<int>(text.size()),
                                   "a.xml", nullptr, 0);
    xmlFree(xmlNodeGetContent(xmlDocGetRootElement(document)));
    xmlFreeDoc(document);
    void* transfer = curl_easy_init();
    curl_easy_setopt(transfer, kUrl, "file:///dev/null");
    REQUIRE(curl_easy_perform(transfer) == 0);
    curl_easy_cleanup(transfer);
  }
}

// A plugin's blocks are freed by its successor, or kept.
SITE void ReloadPlugin(const char* path, void*& library) {
  const auto find = [&](const char* name) { return dlsym(library, name); };
  const auto allocate = [&] {
    return reinterpret_cast<void* (*)(size_t)>(find("AllocateInPlugin"))(
        kBlock);
  };
  g_cache.push_back(allocate());
  void* block = allocate();
  REQUIRE(dlclose(library) == 0);
  library = dlopen(path, RTLD_LAZY);
  reinterpret_cast<void (*)(void*)>(find("FreeInPlugin"))(block);
}

bool IsAttached() {
  // dlsym would not show it.
  return dlopen("libheapsift.so", RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

void Repeat(const std::function<void(size_t)>& work) {
  for (size_t round = 0;; ++round) {
    puts(round == 0 ? "ready" : "round");
    fflush(stdout);
    work(round);
    usleep(10'000);
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string scene = argv[1];
  // It escapes any edit of static data.
  auto* in_heap = new (void (*volatile)(void*))(free);
  g_release = free;
  if (scene == "leak") {
    FillCache();
    Repeat([](size_t) { Leak(); });
  } else if (scene == "named_thread") {
    std::thread([] {
      pthread_setname_np(pthread_self(), "sessions-7");
      Repeat([](size_t) { Leak(); });
    }).join();
  } else if (scene == "holders") {
    FillCache();
    for (int i = 0; i < 800; ++i) Leak();
    Lose();
    Repeat([](size_t) {});
  } else if (scene == "fragments") {
    FillCache();
    for (size_t i = 0; i < g_cache.size(); ++i) {
      if (i % 4 != 0) free(std::exchange(g_cache[i], nullptr));
    }
    Repeat([](size_t) {});
  } else if (scene == "among_mappings") {
    const auto map = [] {
      memset(mmap(nullptr, 16 * kMiB, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
             1, 16 * kMiB);
    };
    map();
    g_cache.push_back(Filled(32 * kMiB));
    map();
    Repeat([](size_t) {
      if (!IsAttached() || g_cache.size() > 1) return;
      for (g_cache.push_back(nullptr); g_cache.size() < kMiB;)
        g_cache.push_back(Filled(8));
    });
  } else if (scene == "old_new") {
    std::vector<std::unique_ptr<int>> numbers(10'000);
    for (std::unique_ptr<int>& number : numbers)
      number = std::make_unique<int>();
    Repeat([&](size_t round) {
      numbers[round % numbers.size()] = std::make_unique<int>();
    });
  } else if (scene == "plugin_allocator") {
    REQUIRE(dlopen("libmimalloc.so", RTLD_NOW) != nullptr);
    Repeat([](size_t) {});
  } else if (scene == "creeping") {
    Repeat([](size_t) {
      if (!IsAttached() || !g_cache.empty()) return;
      g_cache.resize(40);
      for (size_t size = 40'000; size < 50'000; size += 64) Lengthen(size);
    });
  } else if (scene == "turnover") {
    FillCache();
    Repeat(Replace);
  } else if (scene == "static_pointer" || scene == "heap_pointer") {
    Repeat([&](size_t) {
      ChurnThrough(scene == "heap_pointer" ? in_heap : &g_release);
    });
  } else if (scene == "one_burst") {
    bool is_done = false;
    Repeat([&](size_t) {
      if (is_done || !IsAttached()) return;
      FillCache();
      for (void* block : g_cache) (*in_heap)(block);
      is_done = true;
      puts("burst");
    });
  } else if (scene == "libraries") {
    Repeat([](size_t) { UseLibraries(); });
  } else if (scene == "plugin") {
    void* library = dlopen(argv[2], RTLD_LAZY);
    Repeat([&](size_t) {
      if (IsAttached()) ReloadPlugin(argv[3], library);
    });
  } else if (scene == "prefork") {
    FillCache();
    if (fork() == 0) Repeat([](size_t) { Leak(); });
    Repeat([](size_t) {});
  } else if (scene == "fork") {
    FillCache();
    Repeat([](size_t) {
      if (!IsAttached()) return;
      Lose();
      if (fork() == 0) Repeat([](size_t) { Leak(); });
      pause();
    });
  }
  return 2;
}

// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

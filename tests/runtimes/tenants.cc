// Threads that run the same code under different names and labels.

#include <heapsift/heapsift.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <latch>
#include <string>
#include <thread>

#include "tests/harness/subject.h"

SITE void StoreRows(int count) {
  for (int i = 0; i < count; ++i) heapsift::subject::Opaque(std::malloc(1000));
}

namespace {

void ServeAs(const char* name, int rows) {
  std::thread([=] {
    pthread_setname_np(pthread_self(), name);
    StoreRows(rows);
  }).join();
}

void NameThreads() {
  ServeAs("tenant-a", 1000);
  ServeAs("tenant-b", 10'000);
  ServeAs("tenant-c", 1000);
  ServeAs("pool-1-io2", 100);
  ServeAs("pool-27-io13", 100);
  std::thread([] {
    prctl(PR_SET_NAME, "http2-reader of much");
    std::thread(StoreRows, 300).join();
  }).join();
  std::latch named(1);
  std::thread other([&] {
    named.wait();
    StoreRows(400);
  });
  pthread_setname_np(other.native_handle(), "a\x1b[2Jb");
  named.count_down();
  other.join();
}

void SetLabels() {
  REQUIRE(heapsift_set_label("customer", "acme") == 0);
  StoreRows(700);
  REQUIRE(heapsift_set_label("route", "/upload") == 0);
  StoreRows(50);
  REQUIRE(heapsift_set_label("customer", nullptr) == 0);
  StoreRows(20);
  REQUIRE(heapsift_set_label("route", "") == 0);
  REQUIRE(heapsift_set_label("", "x") == EINVAL);
  REQUIRE(heapsift_set_label("k", std::string(129, 'x').c_str()) == EINVAL);
}

// Each key is new to both threads at once.
void RaceForKeys() {
  std::atomic<int> arrivals = 0;
  const auto race = [&] {
    for (int i = 0; i < 100; ++i) {
      const std::string key = "key" + std::to_string(i);
      for (++arrivals; arrivals < 2 * (i + 1);) {
      }
      REQUIRE(heapsift_set_label(key.c_str(), "acme") == 0);
      for (int turn = 0; turn < 20'000; ++turn) heapsift::subject::Opaque(turn);
      REQUIRE(heapsift_set_label(key.c_str(), nullptr) == 0);
    }
    StoreRows(1);
  };
  const std::jthread other(race);
  race();
}

// Its stack is the program's memory again.
void NameAThreadThatWasJoined() {
  alignas(4096) static std::array<char, 1 << 20> stack;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread = 0;
  REQUIRE(pthread_create(
              &thread, &attributes, [](void* none) { return none; }, nullptr) ==
          0);
  pthread_join(thread, nullptr);
  stack.fill(0);
  REQUIRE(pthread_setname_np(thread, "late") != 0);
  REQUIRE(std::ranges::count(stack, 0) == std::ssize(stack));
}

void PassTheCaps() {
  for (int i = 0; i < 10'000; ++i) {
    heapsift_set_label("request", std::to_string(i).c_str());
    StoreRows(1);
  }
  REQUIRE(heapsift_set_label("request", "one more") == ENOSPC);
  REQUIRE(heapsift_set_label("request", "7") == 0);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string("hazards")) {
    RaceForKeys();
    NameAThreadThatWasJoined();
    return 0;
  }
  if (argc > 1) {
    PassTheCaps();
    return 0;
  }
  NameThreads();
  SetLabels();
  std::puts("ready");
  std::fflush(stdout);
  pause();
}

// Threads that run the same code under different names and labels.

#include <heapsift/heapsift.h>
#include <pthread.h>
#include <sys/prctl.h>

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

void PassTheCaps() {
  for (int i = 0; i < 10'000; ++i) {
    heapsift_set_label("request", std::to_string(i).c_str());
    StoreRows(1);
  }
  REQUIRE(heapsift_set_label("request", "one more") == ENOSPC);
  REQUIRE(heapsift_set_label("request", "7") == 0);
}

}  // namespace

int main(int argc, char** /*argv*/) {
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

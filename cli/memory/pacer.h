#ifndef HEAPSIFT_CLI_MEMORY_PACER_H_
#define HEAPSIFT_CLI_MEMORY_PACER_H_

#include <chrono>
#include <thread>

namespace heapsift::cli {

// Reading another process takes its lock on its address space. A reader that
// takes that again at once can keep the process's own mmap waiting, so call
// this between reads.
class Pacer {
 public:
  void Pace() {
    if (Clock::now() - rested_ < std::chrono::microseconds(400)) return;
    std::this_thread::sleep_for(std::chrono::microseconds(30));
    rested_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point rested_ = Clock::now();
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MEMORY_PACER_H_

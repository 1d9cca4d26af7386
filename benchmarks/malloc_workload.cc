// Prints the nanoseconds that one allocation and one free take on one core.
//
// Usage: malloc_workload MODE MAX_SIZE PAIRS [THREADS [WARM_UP]]
//
// Each thread runs PAIRS pairs. The main thread first runs WARM_UP pairs alone.
// The modes `malloc` and `new` replace blocks of random sizes. With `handoff`,
// a thread frees only blocks that its neighbour took. With `scratch`, it takes
// and frees one block of MAX_SIZE, and with `alternate` it does so from two
// stacks in turn. With `grow`, a pair is a realloc that adds four bytes to one
// block, until it has MAX_SIZE.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

#include "benchmarks/churn.h"
#include "benchmarks/cores.h"
#include "benchmarks/statistics.h"

namespace heapsift {
namespace {

struct Plan {
  bool handoff;
  size_t max_size;
  size_t batch;
  size_t threads;
  size_t warm_up;
};

// Never sleeps: waking up takes longer than the work between two handoffs.
class SpinBarrier {
 public:
  explicit SpinBarrier(size_t threads) : threads_(threads) {}

  // Returns true to the last thread that arrives.
  bool Wait() {
    const size_t ticket = arrivals_++;
    const size_t goal = (ticket / threads_ + 1) * threads_;
    while (arrivals_ < goal) std::this_thread::yield();
    return ticket + 1 == goal;
  }

 private:
  const size_t threads_;
  std::atomic<size_t> arrivals_ = 0;
};

template <typename Pattern>
double NanosecondsPerPair(const Plan& plan) {
  const std::vector<int> cores = AllowedCores();
  // Many threads share two threads' worth, or filling the heap takes too long.
  const size_t live = std::clamp<size_t>(
      std::bit_floor(2 * kLiveBlocks / plan.threads), 1, kLiveBlocks);
  std::vector blocks(plan.threads, std::vector<Block>(live));
  std::vector<std::vector<double>> times(plan.threads);
  SpinBarrier barrier(plan.threads);
  double start = 0;

  const auto work = [&](size_t thread) {
    // A run is over before the scheduler would have spread its threads.
    if (plan.threads > 1) PinTo(cores[thread % cores.size()]);
    Pattern churn(plan.max_size);
    size_t turn = thread;
    const auto run_batch = [&] {
      const size_t step = plan.handoff ? live : plan.batch;
      size_t pairs = 0;
      for (; pairs < plan.batch; pairs += step) {
        churn.Replace(blocks[turn % plan.threads], step);
        if (!plan.handoff) continue;
        barrier.Wait();
        ++turn;
      }
      return pairs;
    };
    run_batch();  // Fills the heap and the caches.
    if (barrier.Wait()) start = NowInNanoseconds();
    times[thread] = TimeBatches(run_batch);
  };

  Pattern(plan.max_size).Replace(blocks[0], plan.warm_up);
  {
    std::vector<std::jthread> others;
    for (size_t i = 1; i < plan.threads; ++i) others.emplace_back(work, i);
    work(0);
  }
  // Where threads share a core, a thread's own times include others' turns.
  if (plan.threads > cores.size()) {
    return (NowInNanoseconds() - start) * cores.size() /
           (plan.threads * plan.batch * kBatches);
  }
  std::vector<double> all;
  for (const auto& own : times) all.insert(all.end(), own.begin(), own.end());
  return Median(all);
}

int Main(int argc, char** argv) {
  const auto number = [&](int index, size_t absent) -> size_t {
    return index < argc ? std::strtoul(argv[index], nullptr, 10) : absent;
  };
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const Plan plan = {.handoff = mode == "handoff",
                     .max_size = number(2, 0),
                     .batch = number(3, 0) / kBatches,
                     .threads = number(4, 1),
                     .warm_up = number(5, 0)};
  const std::map<std::string_view, double (*)(const Plan&)> modes = {
      {"malloc", NanosecondsPerPair<Churn<Malloc>>},
      {"new", NanosecondsPerPair<Churn<New>>},
      {"handoff", NanosecondsPerPair<Churn<Malloc>>},
      {"scratch", NanosecondsPerPair<ScratchBuffer>},
      {"alternate", NanosecondsPerPair<AlternatingScratchBuffer>},
      {"grow", NanosecondsPerPair<GrowingBuffer>}};
  if (!modes.contains(mode) || argc > 6 || plan.max_size == 0 ||
      plan.batch == 0 || plan.threads == 0) {
    std::fprintf(
        stderr,
        "usage: %s malloc|new|handoff|scratch|alternate|grow MAX_SIZE PAIRS "
        "[THREADS [WARM_UP]]\n",
        argv[0]);
    return 2;
  }
  std::printf("%f\n", modes.at(mode)(plan));
  return 0;
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) { return heapsift::Main(argc, argv); }

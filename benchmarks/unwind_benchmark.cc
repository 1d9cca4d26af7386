// The time to capture one stack, by each method and beside the libraries that
// other profilers call:
//
//   bazel run //benchmarks:unwind_benchmark
//
// Only the capture is timed. Each iteration measures the unwinder and
// unw_backtrace by turns on the same stacks, so that `ratio` holds on a noisy
// machine. The counters are medians over the iterations.

#include <dlfcn.h>
#include <unwind.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/debugging/stacktrace.h"
#include "base/hash.h"
#include "benchmark/benchmark.h"
#include "benchmarks/statistics.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constexpr int kMaxFrames = 256;
constexpr int kVariedStacks = 10'000;
// A varied stack picks each frame from this many functions.
constexpr size_t kFunctions = 512;

// Captures at most `depth` frames, and returns how many.
using Capture = int (*)(int depth);

void* addresses[kMaxFrames];

int CaptureNothing(int depth) { return depth; }

int CaptureWithHeapsift(int depth) {
  const Workspace::Lease workspace(depth);
  const StackTrace trace = CaptureStack(*workspace.get());
  return trace.end == StackEnd::kNotCaptured
             ? depth
             : static_cast<int>(trace.frames.size());
}

int CaptureWithUnwBacktrace(int depth) {
  // Linking it would replace libgcc's unwinder, which we also measure.
  static const auto unw_backtrace = reinterpret_cast<int (*)(void**, int)>(
      dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
  return unw_backtrace(addresses, depth);
}

int CaptureWithLibgcc(int depth) {
  std::pair<int, int> progress = {0, depth};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& [count, limit] = *static_cast<std::pair<int, int>*>(argument);
        addresses[count++] = reinterpret_cast<void*>(_Unwind_GetIP(context));
        return count < limit ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &progress);
  return progress.first;
}

int CaptureWithAbseil(int depth) {
  return absl::GetStackTrace(addresses, depth, 0);
}

struct Descent {
  Capture capture;
  int depth;
  uint64_t ticks = 0;
  bool all_complete = true;
};

using Function = void (*)(Descent&, uint64_t path, int remaining);
extern const std::array<Function, kFunctions> functions;

[[gnu::noinline]] void TimeCapture(Descent& descent) {
  _mm_lfence();
  const uint64_t start = __rdtsc();
  _mm_lfence();
  const int count = descent.capture(descent.depth);
  _mm_lfence();
  descent.ticks += __rdtsc() - start;
  descent.all_complete &= count == descent.depth;
}

// Frames differ in size, so that no walk can guess the next one.
template <size_t kIndex>
[[gnu::noinline]] void Descend(Descent& descent, uint64_t path, int remaining) {
  char locals[16 * (1 + kIndex % 13)];
  benchmark::DoNotOptimize(&locals[0] + kIndex % 16);
  if (remaining == 0) return TimeCapture(descent);
  path = Mix(path + kGoldenRatio);
  functions[path % kFunctions](descent, path, remaining - 1);
}

const std::array<Function, kFunctions> functions =
    []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Function, kFunctions>{Descend<kIndex>...};
}
(std::make_index_sequence<kFunctions>());

double NanosecondsPerTick() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const uint64_t start_ticks = __rdtsc();
  constexpr std::chrono::nanoseconds kSpan = std::chrono::milliseconds(20);
  while (Clock::now() - start < kSpan) {
  }
  return static_cast<double>(kSpan.count()) /
         static_cast<double>(__rdtsc() - start_ticks);
}

// Negative if a capture came up short.
double NanosecondsPerCapture(Capture capture, int depth, int stacks) {
  static const double nanoseconds_per_tick = NanosecondsPerTick();
  const int captures = std::max(stacks, 2000);
  Descent descent = {capture, depth};
  for (int i = 0; i < captures; ++i) functions[0](descent, i % stacks, depth);
  return descent.all_complete ? static_cast<double>(descent.ticks) *
                                    nanoseconds_per_tick / captures
                              : -1;
}

void Unwind(benchmark::State& state, Capture capture, Method method,
            int stacks) {
  const int depth = static_cast<int>(state.range(0));
  SelectMethod(method);
  NanosecondsPerCapture(capture, depth, stacks);  // Fills the caches.
  NanosecondsPerCapture(CaptureWithUnwBacktrace, depth, stacks);
  std::vector<double> times;
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const double clock = NanosecondsPerCapture(CaptureNothing, depth, stacks);
    const double own = NanosecondsPerCapture(capture, depth, stacks);
    const double peer =
        NanosecondsPerCapture(CaptureWithUnwBacktrace, depth, stacks);
    if (own < 0 || peer < 0) return state.SkipWithError("frames were lost");
    times.push_back(std::max(own - clock, 0.0));
    ratios.push_back(times.back() / (peer - clock));
    state.SetIterationTime(times.back() * 1e-9);
  }
  state.counters["ns"] = Median(times);
  state.counters["ratio"] = Median(ratios);
}

void Register(const std::string& name, Capture capture,
              Method method = Method::kNone) {
  for (const int stacks : {1, kVariedStacks}) {
    benchmark::RegisterBenchmark(
        (name + (stacks == 1 ? "/hot" : "/varied")).c_str(), Unwind, capture,
        method, stacks)
        ->ArgName("depth")
        ->Arg(8)
        ->Arg(32)
        ->Arg(128)
        ->Iterations(stacks == 1 ? 15 : 5)
        ->UseManualTime();
  }
}

}  // namespace
}  // namespace heapsift

int main(int argc, char** argv) {
  using heapsift::Method;
  heapsift::InitializeModules(nullptr);
  for (const Method method : {Method::kCfi, Method::kFp, Method::kLibunwind,
                              Method::kLibgcc, Method::kNone}) {
    heapsift::Register(std::string(MethodName(method)),
                       heapsift::CaptureWithHeapsift, method);
  }
  heapsift::Register("unw_backtrace", heapsift::CaptureWithUnwBacktrace);
  heapsift::Register("_Unwind_Backtrace", heapsift::CaptureWithLibgcc);
  heapsift::Register("absl::GetStackTrace", heapsift::CaptureWithAbseil);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}

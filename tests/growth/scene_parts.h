// A scene written out in advance, and the parts to write one from. Times here
// are fractions of the life, and sizes are in sampling intervals.

#ifndef HEAPSIFT_TESTS_GROWTH_SCENE_PARTS_H_
#define HEAPSIFT_TESTS_GROWTH_SCENE_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/growth/scene.h"

namespace heapsift::test {

using Curve = std::function<double(double time)>;

inline constexpr double kNever = 2;  // A time after the end.

// 0 until `start`, 1 from `end`, and straight between them.
double Ramp(double time, double start, double end);
// How far through its present cycle `time` is, from 0 to 1.
double Phase(double time, double cycles);
// A sine between -1 and 1.
double Wave(double time, double cycles, double offset);

enum class Evict : uint8_t { kOldest, kAny };

class Script final : public Scene {
 public:
  struct Kind {
    const char* name;
    void (*write)(Script&);
  };

  // Writes the one of `kinds` that the stage's seed chooses.
  Script(const Stage& stage, std::span<const Kind> kinds);

  void AdvanceTo(double seconds, Heap& heap) override;
  std::string name() const override { return name_; }
  double present_rate() const override;
  double leaked_bytes() const override;

  // Draw at most once in an expression: compilers order operands differently.
  double Uniform(double low, double high);
  double LogUniform(double low, double high);
  double Exponential(double mean);
  int Count(int low, int high);  // Inclusive, and log-uniform.
  double BlockSize();
  double LeakSize() { return LogUniform(40, 2000); }
  // A level that can be replaced `turnovers` times within the budget of calls.
  double HeldSize(double turnovers = 1);
  // Between -1 and 1, with a new random value `turns` times in the life.
  Curve Wander(int turns);

  // Declares the scene growing, at `rate` intervals a life.
  void Grows(double leaked, double rate);
  // Chooses the caller of each new block from here on.
  void SetCallers(std::function<uint32_t(double time)> choose);

  // One block, which lives until it is resized to 0. Returns its number.
  size_t Allocate(double time, double size);
  void Resize(size_t block, double time, double size);
  void Hold(double birth, double death, double size);
  // Ordinary blocks, made from `start` to `end` and all freed at `death`.
  void Fill(double amount, double start, double end, double death = kNever);
  // Ordinary blocks that keep to `level`, and are replaced `turnovers` times.
  void Follow(const Curve& level, Evict evict = Evict::kOldest,
              double turnovers = 0);
  // Ordinary blocks that come at random, at `load` (at most 1) of `peak_flow`
  // intervals a life. `lifetime` is given the time of birth.
  void Arrive(double peak_flow, const Curve& load, const Curve& lifetime);
  // Blocks of random lifetimes, which hold about `level` between them.
  void Churn(double level, double lifetime);

 private:
  struct Event {
    double time;
    size_t block;
    size_t bytes;
  };
  struct Block {
    void* address;
    uint32_t caller;
  };

  Stage stage_;
  std::mt19937_64 random_;
  std::string name_;
  double mean_block_ = 0;
  double block_spread_ = 0;
  double leaked_ = 0;
  double rate_ = 0;
  std::function<uint32_t(double time)> choose_caller_;
  std::vector<Block> blocks_;
  std::vector<Event> events_;
  size_t played_ = 0;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SCENE_PARTS_H_

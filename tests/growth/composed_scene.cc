#include "tests/growth/composed_scene.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Of the share of the life that has passed. Its values are about 0 to 1.
struct Course {
  std::string name;
  std::function<double(double)> at;
};

class Chance {
 public:
  explicit Chance(uint64_t seed) : random_(seed) {}

  double Between(double low, double high) {
    return std::uniform_real_distribution<>(low, high)(random_);
  }
  double Scale(double low, double high) {
    return low * std::pow(high / low, Between(0, 1));
  }
  size_t Below(size_t count) { return random_() % count; }
  template <typename T>
  T OneOf(std::vector<T> choices) {
    return choices[Below(choices.size())];
  }

 private:
  std::mt19937_64 random_;
};

double Sine(double x, double cycles) {
  return std::sin(2 * std::numbers::pi * cycles * x);
}

Course LeakCurve(Chance& chance) {
  const double onset = chance.Between(0.2, 0.7);
  const double power = chance.Scale(0.5, 3);
  const double exponent = chance.Between(1, 5);
  const double ratio = chance.Scale(1.0 / 3, 3);
  return chance.OneOf<Course>(
      {{"even", [](double x) { return x; }},
       {"even", [](double x) { return x; }},
       {"late", [=](double x) { return Ramp(x, onset, 1); }},
       {"power", [=](double x) { return std::pow(x, power); }},
       {"exponential",
        [=](double x) {
          return std::expm1(exponent * x) / std::expm1(exponent);
        }},
       {"changing pace", [=](double x) {
          return (std::min(x, onset) + ratio * std::max(x - onset, 0.0)) /
                 (onset + ratio * (1 - onset));
        }}});
}

// It warps time, and keeps its mean pace.
Course Rhythm(Chance& chance) {
  const double cycles = chance.Scale(12, 60);
  const double depth = chance.Between(0.2, 0.9);
  return chance.OneOf<Course>(
      {{"", [](double x) { return x; }},
       {"", [](double x) { return x; }},
       {" in bursts",
        [=](double x) { return std::round(x * cycles) / cycles; }},
       {" with pauses",
        [=](double x) {
          const double whole = std::floor(x * cycles);
          return (whole + Ramp(x * cycles - whole, 0, depth)) / cycles;
        }},
       {" with the load", [=](double x) {
          return x + depth * Sine(x, cycles) / (2 * std::numbers::pi * cycles);
        }}});
}

Course Background(Chance& chance) {
  const double cycles = chance.Scale(3, 30);
  const double warm = chance.Between(0.02, 0.15);
  return chance.OneOf<Course>(
      {{"a level", [=](double x) { return Ramp(x, 0, warm); }},
       {"a level", [=](double x) { return Ramp(x, 0, warm); }},
       {"a daily load",
        [=](double x) { return Ramp(x, 0, warm) * (1 + Sine(x, cycles) / 2); }},
       {"batches", [=](double x) { return Phase(x, cycles); }}});
}

Course EndedGrowth(Chance& chance) {
  const double end = chance.Between(0.1, 0.7);
  const double moment = chance.Between(0.3, 0.97);
  const double fading = chance.Between(0.03, 0.18);
  return chance.OneOf<Course>(
      {{"a rise that ended", [=](double x) { return Ramp(x, 0, end); }},
       {"a cache that fills",
        [=](double x) { return -std::expm1(-x / fading); }},
       {"one late load",
        [=](double x) { return Ramp(x, moment, moment + 0.01); }},
       {"a backlog", [](double x) {
          return Ramp(x, 0, 0.02) - 0.7 * x * Ramp(x, 0, 0.02);
        }}});
}

// Holds as many bytes as it is told to, in one of several ways.
class Holding {
 public:
  enum Way : uint8_t {
    kKept,
    kQueue,
    kRewritten,
    kRebuilt,
    kBuffers,
    kDoubling
  };

  Holding(Way way, double most, const Stage& stage, Chance& chance)
      : way_(way),
        chance_(chance),
        block_(std::max(static_cast<double>(stage.interval) / 8, most / 3000)),
        turnovers_(way == kKept ? 0 : chance.Scale(2, 40)),
        factor_(chance.Between(1.5, 2)),
        callers_(chance.Below(4) == 0 ? 2 + chance.Below(200) : 1) {
    if (way >= kBuffers) blocks_.resize(chance.OneOf<size_t>({1, 1, 10, 100}));
  }

  std::string name() const {
    constexpr const char* kNames[] = {"kept",    "queued",     "rewritten",
                                      "rebuilt", "in buffers", "doubling"};
    return std::string(kNames[way_]) +
           (callers_ > 1 && way_ < kBuffers ? " by many" : "");
  }

  void Hold(double bytes, double x, Heap& heap) {
    const double elapsed = x - std::exchange(x_, x);
    if (way_ >= kBuffers) return ResizeBuffers(bytes, heap);
    const auto wanted = static_cast<size_t>(std::max(bytes, 0.0) / block_);
    while (blocks_.size() > wanted) FreeOne(heap);
    while (blocks_.size() < wanted) AddOne(heap);
    // A table is rebuilt all at once, and any other bit by bit.
    due_ += turnovers_ * elapsed *
            (way_ == kRebuilt ? 1 : static_cast<double>(wanted));
    for (; due_ >= 1; --due_) {
      const size_t count = std::min(way_ == kRebuilt ? wanted : 1, wanted);
      for (size_t i = 0; i < count; ++i) AddOne(heap);
      for (size_t i = 0; i < count; ++i) FreeOne(heap);
    }
  }

 private:
  void AddOne(Heap& heap) {
    blocks_.push_back(heap.Resize(
        nullptr, static_cast<size_t>(block_ * chance_.Between(0.5, 1.5)),
        chance_.Below(callers_)));
  }
  void FreeOne(Heap& heap) {
    if (way_ == kRewritten)
      std::swap(blocks_.front(), blocks_[chance_.Below(blocks_.size())]);
    heap.Resize(blocks_.front(), 0, 0);
    blocks_.pop_front();
  }
  void ResizeBuffers(double bytes, Heap& heap) {
    double size = std::max(bytes / static_cast<double>(blocks_.size()), 64.0);
    if (way_ == kDoubling)
      size = std::pow(factor_, std::ceil(std::log(size) / std::log(factor_)));
    if (std::abs(size - buffer_size_) < size / 200) return;
    buffer_size_ = size;
    for (void*& buffer : blocks_)
      buffer = heap.Resize(buffer, static_cast<size_t>(size), 0);
  }

  const Way way_;
  Chance& chance_;
  const double block_;
  const double turnovers_;  // In a life.
  const double factor_;
  const size_t callers_;
  std::deque<void*> blocks_;
  double buffer_size_ = 0;
  double x_ = 0;
  double due_ = 0;
};

class ComposedScene final : public Scene {
 public:
  explicit ComposedScene(const Stage& stage)
      : stage_(stage), chance_(stage.seed) {
    const auto interval = static_cast<double>(stage.interval);
    if (chance_.Below(2) == 0) {
      Add(chance_.Below(2) == 0 ? Background(chance_) : EndedGrowth(chance_),
          interval * chance_.Scale(10, 2000), AnyWay(Holding::kBuffers));
    } else {
      AddLeak(interval * chance_.Scale(40, 2000));
    }
  }

  void AdvanceTo(double seconds, Heap& heap) override {
    const double x = seconds / stage_.seconds;
    for (Layer& layer : layers_)
      layer.holding.Hold(layer.bytes * layer.course.at(x), x, heap);
  }
  std::string name() const override {
    std::string name;
    for (const Layer& layer : layers_) {
      name += (name.empty() ? "" : ", under ") + layer.course.name + ", " +
              layer.holding.name();
    }
    return name;
  }
  double present_rate() const override { return rate_; }
  double leaked_bytes() const override { return leaked_; }

 private:
  struct Layer {
    Course course;
    double bytes;
    Holding holding;
  };

  Holding::Way AnyWay(Holding::Way last) {
    return static_cast<Holding::Way>(chance_.Below(last + 1));
  }
  void Add(Course course, double bytes, Holding::Way way) {
    layers_.push_back(
        {std::move(course), bytes, {way, bytes, stage_, chance_}});
  }
  void AddLeak(double bytes) {
    // Most leaks simply keep their blocks.
    const Holding::Way way =
        chance_.Below(2) == 0 ? Holding::kKept : AnyWay(Holding::kDoubling);
    // Doubling hides any change of pace.
    const Course curve = way == Holding::kDoubling
                             ? Course{"even", [](double x) { return x; }}
                             : LeakCurve(chance_);
    const Course rhythm = Rhythm(chance_);
    Add({curve.name + rhythm.name,
         [=](double x) {
           return curve.at(std::clamp(rhythm.at(x), 0.0, 1.0));
         }},
        bytes, way);
    constexpr double kInstant = 1e-4;
    leaked_ = bytes;
    rate_ = bytes * (1 - curve.at(1 - kInstant)) / kInstant / stage_.seconds;
    if (way != Holding::kDoubling && chance_.Below(2) == 0)
      Add(Background(chance_), bytes * chance_.Scale(0.1, 1),
          AnyWay(Holding::kRewritten));
  }

  const Stage stage_;
  Chance chance_;
  std::vector<Layer> layers_;
  double rate_ = 0;
  double leaked_ = 0;
};

}  // namespace

std::unique_ptr<Scene> MakeComposedScene(const Stage& stage) {
  return std::make_unique<ComposedScene>(stage);
}

}  // namespace heapsift::test

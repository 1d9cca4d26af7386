#include "tests/growth/shapes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace heapsift::test {
namespace {

double Between(double low, double high, double variant) {
  return low + (high - low) * variant;
}
double Ramp(double time, double from, double to) {
  return std::clamp((time - from) / (to - from), 0.0, 1.0);
}
double Fraction(double value) { return value - std::floor(value); }
double Wave(double time, double cycles) {
  return std::sin(2 * std::numbers::pi * cycles * time);
}

double None(double /*time*/, double /*variant*/) { return 0; }
double Even(double time, double /*variant*/) { return time; }
double AtOnce(double time, double /*variant*/) { return Ramp(time, 0, 0.02); }
double WarmUp(double time, double variant) {
  return Ramp(time, 0, Between(0.05, 0.35, variant));
}
double AtStart(double /*variant*/) { return 0; }
double Late(double variant) { return Between(0.25, 0.75, variant); }
double FromLate(double time, double variant) {
  return Ramp(time, Late(variant), 1);
}

constexpr std::array<Shape, kShapeCount> kShapes = {{
    {"an even leak", None, Even, AtStart},
    {"a late leak", None, FromLate, Late},
    {"a leak in bursts", None,
     [](double time, double variant) {
       const double bursts = Between(8, 40, variant);
       return std::floor(time * bursts + 0.5) / bursts;
     },
     AtStart},
    {"a leak that follows the load", None,
     [](double time, double variant) {
       const double cycles = Between(3, 12, variant);
       return time + 0.1 * Wave(time, cycles) / cycles;
     },
     AtStart},
    {"a leak under a working set",
     [](double time, double variant) { return AtOnce(time, variant) / 4; },
     Even, AtStart, 60},
    {"a late leak after start-up data", AtOnce, FromLate, Late},
    {"a buffer that grows bit by bit", Even, nullptr, AtStart, 0,
     Shape::kOneBuffer},
    {"a buffer that grows in steps", Even, nullptr, AtStart, 0,
     Shape::kBufferInSteps},

    {"start-up data", AtOnce},
    {"a slow start", WarmUp},
    {"a queue", AtOnce, nullptr, nullptr, 30},
    {"a cache that evicts the oldest", WarmUp, nullptr, nullptr, 1.5},
    {"a cache that evicts at random", WarmUp, nullptr, nullptr, 2,
     Shape::kAnyGoes},
    {"sessions", AtOnce, nullptr, nullptr, 12, Shape::kAnyGoes},
    {"a cache that levels off",
     [](double time, double variant) {
       return 1 - std::exp(-time / Between(0.03, 0.2, variant));
     }},
    {"batches",
     [](double time, double variant) {
       return Fraction(time * Between(2.2, 20, variant));
     }},
    {"one late load",
     [](double time, double variant) {
       const double start = Between(0.3, 0.97, variant);
       return Ramp(time, start, start + 0.01);
     }},
    {"a backlog that drains",
     [](double time, double variant) {
       return AtOnce(time, variant) - 0.7 * time;
     },
     nullptr, nullptr, 3},
    {"a working set that follows the load",
     [](double time, double variant) {
       return AtOnce(time, variant) *
              (1 + 0.5 * Wave(time, Between(2.5, 10, variant)));
     },
     nullptr, nullptr, 20, Shape::kAnyGoes},
    {"a buffer that has its size", WarmUp, nullptr, nullptr, 0,
     Shape::kOneBuffer},
    {"a buffer that is flushed",
     [](double time, double variant) {
       return Fraction(time * Between(2.2, 20, variant));
     },
     nullptr, nullptr, 0, Shape::kOneBuffer},
}};

}  // namespace

std::span<const Shape, kShapeCount> Shapes() { return kShapes; }

Player::Player(size_t shape, uint64_t seed, size_t interval)
    : index_(shape),
      shape_(kShapes.at(shape)),
      random_(seed * kShapeCount + shape),
      variant_(std::uniform_real_distribution<>()(random_)),
      size_(50 * static_cast<double>(interval) *
            std::pow(8, std::uniform_real_distribution<>()(random_))),
      mean_block_(interval / 8) {}

double Player::rate() const { return size_ / (1 - onset()); }

void* Player::Allocate(Heap& heap) {
  return heap.Resize(index_, nullptr,
                     mean_block_ / 2 + random_() % mean_block_);
}

void Player::FreeOne(Heap& heap) {
  if (shape_.policy == Shape::kAnyGoes)
    std::swap(blocks_.front(), blocks_[random_() % blocks_.size()]);
  heap.Resize(index_, blocks_.front(), 0);
  blocks_.pop_front();
}

void Player::ResizeBuffer(double wanted, Heap& heap) {
  if (shape_.policy == Shape::kBufferInSteps)
    wanted =
        wanted > capacity_ ? wanted * Between(1.2, 2, variant_) : capacity_;
  if (std::exchange(capacity_, wanted) != wanted)
    buffer_ = heap.Resize(index_, buffer_, static_cast<size_t>(wanted) + 1);
}

void Player::AdvanceTo(double time, Heap& heap) {
  const double held = size_ * shape_.held(time, variant_);
  if (shape_.policy >= Shape::kOneBuffer) return ResizeBuffer(held, heap);
  const double blocks = size_ / static_cast<double>(mean_block_);
  for (; shape_.leaked != nullptr &&
         leaked_blocks_ < blocks * shape_.leaked(time, variant_);
       ++leaked_blocks_)
    Allocate(heap);
  const auto wanted = static_cast<size_t>(std::max(held, 0.0)) / mean_block_;
  while (blocks_.size() > wanted) FreeOne(heap);
  while (blocks_.size() < wanted) blocks_.push_back(Allocate(heap));
  replacements_due_ += shape_.turnovers * static_cast<double>(wanted) *
                       (time - std::exchange(time_, time));
  for (; replacements_due_ >= 1 && wanted > 0; --replacements_due_) {
    FreeOne(heap);
    blocks_.push_back(Allocate(heap));
  }
}

}  // namespace heapsift::test

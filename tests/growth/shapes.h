// Ways in which a site's memory can change over a life, which runs from time 0
// to 1. The simulation and the real processes both play them.

#ifndef HEAPSIFT_TESTS_GROWTH_SHAPES_H_
#define HEAPSIFT_TESTS_GROWTH_SHAPES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>
#include <span>

namespace heapsift::test {

struct Shape {
  enum Policy : uint8_t { kOldestGoes, kAnyGoes, kOneBuffer, kBufferInSteps };
  // `variant` lies between 0 and 1. Amounts are in units of the site's size.
  using Curve = double (*)(double time, double variant);

  const char* name;
  Curve held;                                 // What it means to free some day.
  Curve leaked = nullptr;                     // What it never will.
  double (*onset)(double variant) = nullptr;  // Set for a leak.
  double turnovers = 0;  // How often what it holds is replaced.
  Policy policy = kOldestGoes;
};

inline constexpr size_t kShapeCount = 21;
std::span<const Shape, kShapeCount> Shapes();

class Heap {
 public:
  virtual ~Heap() = default;
  // As realloc, at the site of that shape. A size of 0 frees.
  virtual void* Resize(size_t shape, void* block, size_t size) = 0;
};

class Player {
 public:
  // The site's size comes to between 50 and 400 intervals.
  Player(size_t shape, uint64_t seed, size_t interval);

  void AdvanceTo(double time, Heap& heap);

  bool is_leak() const { return shape_.onset != nullptr; }
  // Of a leak, for a life of one second.
  double onset() const { return shape_.onset(variant_); }
  double rate() const;

 private:
  void* Allocate(Heap& heap);
  void FreeOne(Heap& heap);
  void ResizeBuffer(double wanted, Heap& heap);

  size_t index_;
  const Shape& shape_;
  std::mt19937_64 random_;
  double variant_;
  double size_;
  size_t mean_block_;
  std::deque<void*> blocks_;
  double time_ = 0;
  double replacements_due_ = 0;
  double leaked_blocks_ = 0;
  void* buffer_ = nullptr;
  double capacity_ = 0;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SHAPES_H_

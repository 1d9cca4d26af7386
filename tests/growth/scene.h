// How one site's memory changes over a life, and what is true of it at the end.

#ifndef HEAPSIFT_TESTS_GROWTH_SCENE_H_
#define HEAPSIFT_TESTS_GROWTH_SCENE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace heapsift::test {

class Heap {
 public:
  virtual ~Heap() = default;
  // As realloc, by way of one of many callers of the scene's one line. A null
  // block is allocated, and a size of 0 frees.
  virtual void* Resize(void* block, size_t size, uint32_t caller) = 0;
};

struct Stage {
  uint64_t seed;
  double seconds;   // The whole life.
  size_t interval;  // Between samples, in bytes.
};

class Scene {
 public:
  virtual ~Scene() = default;

  // Called some thousands of times, with times that rise to the whole life.
  virtual void AdvanceTo(double seconds, Heap& heap) = 0;

  // Its kind, for a tally of mistakes.
  virtual std::string name() const = 0;
  // In bytes a second at the end of the life, over its own bursts and cycles.
  // 0 unless it is growing then.
  virtual double present_rate() const = 0;
  // What its growth has come to by the end, in bytes.
  virtual double leaked_bytes() const = 0;
};

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SCENE_H_

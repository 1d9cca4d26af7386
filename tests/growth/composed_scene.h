// Composes a scene at random. A leak has a curve, a rhythm, a way to keep its
// memory and a number of callers, and lies under one of the backgrounds. Any
// other scene is a background alone, or growth that has ended.

#ifndef HEAPSIFT_TESTS_GROWTH_COMPOSED_SCENE_H_
#define HEAPSIFT_TESTS_GROWTH_COMPOSED_SCENE_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

std::unique_ptr<Scene> MakeComposedScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_COMPOSED_SCENE_H_

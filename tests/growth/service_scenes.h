// Held-out scenes modelled on long-running services.

#ifndef HEAPSIFT_TESTS_GROWTH_SERVICE_SCENES_H_
#define HEAPSIFT_TESTS_GROWTH_SERVICE_SCENES_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

// The kind is the stage's seed modulo the number of kinds.
std::unique_ptr<Scene> MakeServiceScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SERVICE_SCENES_H_

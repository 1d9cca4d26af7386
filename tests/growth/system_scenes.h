// Scenes modelled on servers, daemons and ML jobs, and written without sight of
// the detector.

#ifndef HEAPSIFT_TESTS_GROWTH_SYSTEM_SCENES_H_
#define HEAPSIFT_TESTS_GROWTH_SYSTEM_SCENES_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

// The kind is the stage's seed modulo the number of kinds.
std::unique_ptr<Scene> MakeSystemScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_SYSTEM_SCENES_H_

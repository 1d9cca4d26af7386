// Scenes modelled on brokers, proxies, schedulers, game servers, agents and
// databases, written without sight of the detector.

#ifndef HEAPSIFT_TESTS_GROWTH_PLATFORM_SCENES_H_
#define HEAPSIFT_TESTS_GROWTH_PLATFORM_SCENES_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

// The kind is `stage.seed` modulo the number of kinds.
std::unique_ptr<Scene> MakePlatformScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_PLATFORM_SCENES_H_

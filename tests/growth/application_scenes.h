// Scenes modelled on web applications, ML serving, media servers, search,
// monitoring agents and embedded daemons, written without sight of the
// detector.

#ifndef HEAPSIFT_TESTS_GROWTH_APPLICATION_SCENES_H_
#define HEAPSIFT_TESTS_GROWTH_APPLICATION_SCENES_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

// The kind is `stage.seed` modulo the number of kinds.
std::unique_ptr<Scene> MakeApplicationScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_APPLICATION_SCENES_H_

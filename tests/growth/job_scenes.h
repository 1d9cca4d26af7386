// Held-out scenes modelled on batch jobs, pipelines and storage engines.

#ifndef HEAPSIFT_TESTS_GROWTH_JOB_SCENES_H_
#define HEAPSIFT_TESTS_GROWTH_JOB_SCENES_H_

#include <memory>

#include "tests/growth/scene.h"

namespace heapsift::test {

// The kind is the stage's seed modulo the number of kinds.
std::unique_ptr<Scene> MakeJobScene(const Stage& stage);

}  // namespace heapsift::test

#endif  // HEAPSIFT_TESTS_GROWTH_JOB_SCENES_H_

#ifndef HEAPSIFT_CLI_LAYOUT_PLACED_SAMPLES_H_
#define HEAPSIFT_CLI_LAYOUT_PLACED_SAMPLES_H_

#include <vector>

#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// The samples, each with the address that tells where its blocks lie. One that
// was moved comes twice: for itself, and for the others at its home.
inline std::vector<Snapshot::Sample> PlacedSamples(const Snapshot& snapshot) {
  std::vector<Snapshot::Sample> placed;
  placed.reserve(snapshot.samples.size());
  for (Snapshot::Sample sample : snapshot.samples) {
    if (sample.home != 0 && sample.weight.objects > Weight::kOne) {
      Snapshot::Sample& others = placed.emplace_back(sample);
      sample.weight = {Weight::kOne, Weight::kOne * sample.size};
      others.address = sample.home;
      others.weight.objects -= sample.weight.objects;
      others.weight.bytes -= sample.weight.bytes;
    }
    placed.push_back(sample);
  }
  return placed;
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_PLACED_SAMPLES_H_

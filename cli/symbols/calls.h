// Turns named frames into the calls that the analysis reads.

#ifndef HEAPSIFT_CLI_SYMBOLS_CALLS_H_
#define HEAPSIFT_CLI_SYMBOLS_CALLS_H_

#include <string>
#include <vector>

#include "cli/model/capture.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {

// Fills in the calls of a capture that has its sites, stacks and names.
void DescribeCalls(Capture& capture);

// "libx.so+0x2a" for each frame, or else its address. By position in `names`.
std::vector<std::string> NamePlaces(const Snapshot& snapshot,
                                    const FrameNames& names);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_CALLS_H_

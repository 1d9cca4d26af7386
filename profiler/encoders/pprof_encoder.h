#ifndef HEAPSIFT_PROFILER_ENCODERS_PPROF_ENCODER_H_
#define HEAPSIFT_PROFILER_ENCODERS_PPROF_ENCODER_H_

#include "base/scratch.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

using ByteSink = absl::FunctionRef<void(std::string_view)>;

// Writes a profile.proto with Go's four heap sample types. `names` must cover
// the snapshot's frames. Returns false if memory ran out.
bool WritePprof(const Snapshot& snapshot, const FrameNames& names,
                const ProfileView& view, ByteSink out);

// The same, gzipped without the heap's help.
bool EncodePprof(const Snapshot& snapshot, const FrameNames& names,
                 const ProfileView& view, ScratchVector<char>& out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PPROF_ENCODER_H_

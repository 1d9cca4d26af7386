#ifndef HEAPSIFT_PROFILER_ENCODERS_TEXT_ENCODER_H_
#define HEAPSIFT_PROFILER_ENCODERS_TEXT_ENCODER_H_

#include "base/scratch.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Appends gperftools' text format, which Perl and Go pprof both read. With
// `names`, each stack is followed by comment lines that name its frames, as in
// Go's `?debug=1`. Returns false if memory ran out.
bool EncodeText(const Snapshot& snapshot, const FrameNames* names,
                const ProfileView& view, ScratchVector<char>& out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_TEXT_ENCODER_H_

#ifndef HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_MALLOC_EXTENSION_H_
#define HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_MALLOC_EXTENSION_H_

namespace heapsift {

// Makes MallocExtension::GetHeapSample answer from our samples, and teaches it
// about guarded blocks.
void PatchMallocExtension();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_GPERFTOOLS_MALLOC_EXTENSION_H_

#ifndef HEAPSIFT_MALLOC_HOOKS_TCMALLOC_HEAP_PROFILER_H_
#define HEAPSIFT_MALLOC_HOOKS_TCMALLOC_HEAP_PROFILER_H_

namespace heapsift {

// Makes MallocExtension::GetHeapSample answer from our samples.
void AnswerGetHeapSample();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_TCMALLOC_HEAP_PROFILER_H_

// The labels that each thread's samples carry: its name, and any that it sets.
// Nothing here waits for another thread, or makes a system call.

#ifndef HEAPSIFT_PROFILER_RECORDER_LABELS_H_
#define HEAPSIFT_PROFILER_RECORDER_LABELS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace heapsift {

inline constexpr size_t kMostLabelsOfThread = 8;
inline constexpr size_t kLongestLabelText = 128;

// The id of the calling thread's set, for a site.
uint32_t CurrentLabelSet();

// An empty value removes the label. Returns 0 or an errno value.
int SetOwnLabel(std::string_view key, std::string_view value);

// `thread` is a pthread_t, and must not end during the call.
void NameThread(uintptr_t thread, std::string_view name);

// A new thread starts with its creator's name, as it does in the kernel.
uint32_t OwnThreadName();
void InheritThreadName(uint32_t name);

// For a thread that may have been named before we were attached.
void AdoptKernelsThreadName();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_LABELS_H_

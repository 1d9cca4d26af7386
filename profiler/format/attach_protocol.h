// What `heapsift attach` and the library tell each other.
//
// The command has the host make a memfd, and writes into it the library's file,
// padded to whole pages, and then a request. One of the host's threads maps all
// that, and is sent to the file's entry point with the
// mapping's address and the request's offset. The command reads the answer
// through a descriptor of its own.

#ifndef HEAPSIFT_PROFILER_FORMAT_ATTACH_PROTOCOL_H_
#define HEAPSIFT_PROFILER_FORMAT_ATTACH_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "profiler/format/version2.h"

namespace heapsift {

// With the slash, the last part of its name in /proc is the library's own.
inline constexpr char kAttachedFileName[] = "/libheapsift.so";
// Followed by the descriptor. The loader knows a library by its path for ever,
// so this is spelled as no host would for a memfd of its own.
inline constexpr std::string_view kAttachedPathPrefix =
    "/proc/thread-self/./fd/./";

struct AttachRequest {
  static constexpr uint64_t kSize = 16 << 10;  // In the file.
  static constexpr size_t kMostSavedPointers = 256;

  enum class Outcome : uint64_t {
    kPending,
    kProfiled,
    kNoLedger,    // The hooks are in place, though.
    kNotStarted,  // It is loaded, and could not read this request.
    // After the rest, nothing of ours is left. `error` has an errno value.
    kNoMemory,
    kNoThread,
    kDirectoryDenied,
    kNotLoaded,   // `message` has the loader's words.
    kFileClosed,  // By another of the host's threads.
  };

  struct Answer {
    Outcome outcome;
    uint64_t error;
    uint64_t borrowed_thread_is_done;
    // The loading thread's mapping, while pthread_create has not returned.
    uint64_t unclaimed_mapping;
    uint64_t loading_thread;  // Its id, as the host knows it.
    uint64_t is_done;
    char message[216];
  };

  // The addresses of libc's functions. The last three may be 0, and without
  // pthread_create the borrowed thread loads the library itself.
  struct Functions {
    uint64_t errno_location;
    uint64_t munmap;
    uint64_t dlopen;
    uint64_t dlerror;
    uint64_t pthread_create;
    uint64_t pthread_detach;
  };

  Answer answer;
  Functions functions;
  // From errno to the thread's state of dlerror; 0 if dlopen leaves that alone.
  int64_t dlerror_offset;
  uint64_t descriptor;
  uint64_t inode;
  uint64_t offset;  // Of this.
  v2::Descent descent;
  // Static variables in which the program has kept the address of free, or of
  // another of the allocator's functions. They end at a 0.
  uint64_t saved_pointers[kMostSavedPointers + 1];
  char path[64];
  // The ledger's directory, or the nearest above it that exists.
  char directory[4096];
  // NAME=VALUE entries, each with its NUL, and then an empty one.
  char variables[8192];
};

static_assert(sizeof(AttachRequest) <= AttachRequest::kSize);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FORMAT_ATTACH_PROTOCOL_H_

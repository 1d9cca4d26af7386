// The file's entry point, at which `heapsift attach` starts a thread that it
// has borrowed from the host.
//
// This runs from a plain mapping of the file, before the loader has seen it. So
// it uses no static data, no thread-local and no imported function. It
// also runs on by itself if the command dies, and leaves nothing but the loaded
// library.
//
// dlopen waits for the loader's lock, whose holder may be waiting for a lock of
// the borrowed thread's. So where there are other threads, a new one loads the
// library. Each of the two has its own mapping, and ends by a jump to munmap.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

#include "base/arch.h"
#include "profiler/format/attach_protocol.h"

// A sanitizer's checks would use static data.
#define HEAPSIFT_UNLOADED __attribute__((no_sanitize("undefined")))

namespace heapsift {

// What the entry points unmap, and with which function.
struct Departure {
  uint64_t munmap;  // 0 to leave the mapping.
  uint64_t start;
  uint64_t size;
};

extern "C" {
[[gnu::visibility("hidden")]] void HeapsiftBorrowedEntry();
[[gnu::visibility("hidden")]] void HeapsiftLoadingEntry();
}

namespace {

using Outcome = AttachRequest::Outcome;
using SharedRequest = volatile AttachRequest;

// Past the gate, which has static data.
template <typename... Args>
HEAPSIFT_UNLOADED intptr_t CallKernel(intptr_t number, Args... args) {
  return RawSyscall(number, static_cast<intptr_t>(args)...);
}

// Makes the request in the mapping at `start` writable. Returns its address, or
// a negated error.
HEAPSIFT_UNLOADED intptr_t OpenRequest(uint64_t start, uint64_t offset) {
  const intptr_t error =
      CallKernel(SYS_mprotect, start + offset, AttachRequest::kSize,
                 PROT_READ | PROT_WRITE);
  return error < 0 ? error : static_cast<intptr_t>(start + offset);
}

// Another thread may have closed the descriptor, and have opened its own since.
HEAPSIFT_UNLOADED bool HasItsFile(SharedRequest* request) {
  volatile struct stat status;
  volatile char no_path = '\0';
  status.st_ino = 0;
  CallKernel(SYS_newfstatat, request->descriptor,
             reinterpret_cast<uint64_t>(&no_path),
             reinterpret_cast<uint64_t>(&status), AT_EMPTY_PATH);
  return status.st_ino == request->inode;
}

HEAPSIFT_UNLOADED void Finish(SharedRequest* request) {
  if (HasItsFile(request)) CallKernel(SYS_close, request->descriptor);
  request->answer.is_done = 1;
}

HEAPSIFT_UNLOADED void Fail(SharedRequest* request, Outcome outcome,
                            intptr_t error) {
  request->answer.error = error;
  request->answer.outcome = outcome;
  Finish(request);
}

// The library's constructor does the rest, and gives the outcome.
HEAPSIFT_UNLOADED void LoadLibraryFile(SharedRequest* request) {
  if (const intptr_t denied = CallKernel(
          SYS_faccessat, AT_FDCWD,
          reinterpret_cast<uint64_t>(request->directory), W_OK | X_OK)) {
    return Fail(request, Outcome::kDirectoryDenied, -denied);
  }
  auto* open = reinterpret_cast<void* (*)(volatile char*, int)>(
      request->functions.dlopen);
  request->answer.outcome = Outcome::kNotStarted;
  if (HasItsFile(request) &&
      open(request->path, RTLD_NOW | RTLD_LOCAL) != nullptr)
    return Finish(request);
  if (!HasItsFile(request)) return Fail(request, Outcome::kFileClosed, 0);
  auto* explain =
      reinterpret_cast<const char* (*)()>(request->functions.dlerror);
  const char* words = explain != nullptr ? explain() : nullptr;
  for (size_t i = 0; words != nullptr && words[i] != '\0' &&
                     i + 1 < sizeof request->answer.message;
       ++i) {
    request->answer.message[i] = words[i];
  }
  Fail(request, Outcome::kNotLoaded, 0);
}

HEAPSIFT_UNLOADED void StartLoadingThread(SharedRequest* request,
                                          uint64_t own_start) {
  const uint64_t size = request->offset + AttachRequest::kSize;
  // This maps the same pages again, and needs no descriptor.
  const intptr_t start =
      CallKernel(SYS_mremap, own_start, 0, size, MREMAP_MAYMOVE);
  if (start < 0) return Fail(request, Outcome::kNoMemory, -start);
  const intptr_t its_request = OpenRequest(start, request->offset);
  auto* create =
      reinterpret_cast<int (*)(pthread_t*, void*, uint64_t, intptr_t)>(
          request->functions.pthread_create);
  const uint64_t entry =
      reinterpret_cast<uint64_t>(&HeapsiftLoadingEntry) - own_start + start;
  pthread_t thread = {};
  request->answer.unclaimed_mapping = start;
  const intptr_t error = its_request < 0
                             ? -its_request
                             : create(&thread, nullptr, entry, its_request);
  request->answer.unclaimed_mapping = 0;
  if (error != 0) {
    CallKernel(SYS_munmap, start, size);
    return Fail(request, Outcome::kNoThread, error);
  }
  reinterpret_cast<int (*)(pthread_t)>(request->functions.pthread_detach)(
      thread);
}

// Only the command can put the thread back into a call with the rest of its
// timeout, and it takes the thread from here. Unlike nanosleep, ppoll leaves
// the kernel's note of that rest alone.
HEAPSIFT_UNLOADED void WaitForCommand(SharedRequest* request) {
  volatile timespec patience;
  patience.tv_sec = 0;
  patience.tv_nsec = 500'000'000;
  request->answer.borrowed_thread_is_done = 1;
  CallKernel(SYS_ppoll, 0, 0, reinterpret_cast<uint64_t>(&patience));
}

}  // namespace

extern "C" {

[[gnu::used, gnu::visibility("hidden")]] HEAPSIFT_UNLOADED void
HeapsiftOnBorrowedThread(uint64_t start, uint64_t offset, uint64_t /*unused*/,
                         volatile Departure* departure) {
  departure->munmap = 0;
  const intptr_t mapped = OpenRequest(start, offset);
  if (mapped < 0) return;
  auto* request = reinterpret_cast<SharedRequest*>(mapped);
  int* const error =
      reinterpret_cast<int* (*)()>(request->functions.errno_location)();
  const int saved_errno = *error;
  if (request->functions.pthread_create != 0) {
    StartLoadingThread(request, start);
  } else if (request->dlerror_offset == 0) {
    LoadLibraryFile(request);
  } else {
    // dlopen would free a message that the program has yet to read.
    auto* state = reinterpret_cast<void* volatile*>(
        reinterpret_cast<char*>(error) + request->dlerror_offset);
    void* const saved_state = *state;
    *state = nullptr;
    LoadLibraryFile(request);
    *state = saved_state;
  }
  *error = saved_errno;
  departure->munmap = request->functions.munmap;
  departure->start = start;
  departure->size = offset + AttachRequest::kSize;
  WaitForCommand(request);
}

[[gnu::used, gnu::visibility("hidden")]] HEAPSIFT_UNLOADED void
HeapsiftOnLoadingThread(SharedRequest* request, uint64_t /*unused*/,
                        uint64_t /*unused*/, volatile Departure* departure) {
  departure->munmap = request->functions.munmap;
  departure->start = reinterpret_cast<uint64_t>(request) - request->offset;
  departure->size = request->offset + AttachRequest::kSize;
  request->answer.loading_thread = CallKernel(SYS_gettid);
  LoadLibraryFile(request);
}

}  // extern "C"

// Each calls its function with a Departure, and then leaves by that.
asm(R"(
.pushsection .text
.macro heapsift_entry name, function
.globl \name
.hidden \name
.type \name, @function
\name:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rsp, %rcx
  call \function
  pop %rax
  pop %rdi
  pop %rsi
  .cfi_adjust_cfa_offset -24
  test %rax, %rax
  jz 1f
  jmp *%rax
1:
  ret
  .cfi_endproc
.size \name, . - \name
.endm
heapsift_entry HeapsiftBorrowedEntry, HeapsiftOnBorrowedThread
heapsift_entry HeapsiftLoadingEntry, HeapsiftOnLoadingThread
.purgem heapsift_entry
.popsection
)");

}  // namespace heapsift

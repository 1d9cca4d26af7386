// What differs between C libraries. One file of ours loads on glibc 2.17 and
// later and on musl, so it imports only what they all have, and finds the rest
// here.

#ifndef HEAPSIFT_BASE_LIBC_H_
#define HEAPSIFT_BASE_LIBC_H_

#include <link.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdint>

namespace heapsift {

const link_map* LibcObject();
bool LibcIsMusl();

// Where the main thread's stack began: at argc.
uintptr_t InitialStackPointer();

// The program's path as it was given, or null. It may set errno.
const char* ExecutedFileName();

// libc's own sigaction, which nothing interposes.
int LibcSigaction(int signal, const struct sigaction* action,
                  struct sigaction* previous);

// libc's own fstat, which makes the same system call as its loader. That is
// newfstatat in some builds of glibc, and no version number tells which. It is
// null before glibc 2.33, whose call was always fstat.
using FstatFunction = int(int fd, struct stat* status);
FstatFunction* FindLibcFstat();

// The rest allocates, and so is not for use inside malloc.

void AddForkHandlers(void (*before)(), void (*in_child)());
// Added before the program's, it runs after them.
void AddQuickExitHandler(void (*handler)());

// Without adding to the global scope. Null on failure, with a reason in
// `error`.
const link_map* LoadLibrary(const char* name, const char*& error);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_LIBC_H_

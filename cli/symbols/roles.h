// Decides what only a call's place in the stacks can show.
//
// Which script is the program. A service that is installed among its libraries
// has no file of its own but the few lines that start it:
//
//   bin/gunicorn → gunicorn/ → flask/ → shop/ → requests/ → json/
//   launcher       dependency  dependency  application  dependency  library
//
// The stacks of imports show who serves whom. A package that another imports is
// its dependency. One that loads another by name, as a server loads its
// application, serves that one. What serves nobody is an application.
//
// Which functions are wrappers. Many different callers pass through a wrapper,
// in the stacks or in its module's code. It takes fewer where there are signs
// that they choose the size: that it has the type of a function of libc, that
// it is named after one, or that it asks the allocator for several sizes.
//
//   The function                          Callers that make it a wrapper
//   Any                                   4 in the stacks, or 16 in the code
//   Asks the allocator for several sizes  3, or 1 that has that many itself
//   Has the type of malloc or strdup      3
//   Is named after one, as xmalloc is     2, or 1 if it has such a type or its
//                                         calls cannot be counted in the code

#ifndef HEAPSIFT_CLI_SYMBOLS_ROLES_H_
#define HEAPSIFT_CLI_SYMBOLS_ROLES_H_

#include "cli/model/capture.h"

namespace heapsift::cli {

// Refines the origins of `capture`'s calls, and marks the wrappers.
void AssignRoles(Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_ROLES_H_

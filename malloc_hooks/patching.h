// Changes what names lead to, in objects that are loaded already. It is for
// start-up, when no other thread can be loading or unloading one. Code is never
// made writable, and each page gets its protection back.

#ifndef HEAPSIFT_MALLOC_HOOKS_PATCHING_H_
#define HEAPSIFT_MALLOC_HOOKS_PATCHING_H_

#include <link.h>

#include <cstddef>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace heapsift {

// Edits the symbol table of `object`, so that the loader binds later references
// and answers dlsym as `target` says. That is asked for each row of the table
// of hooks, and gives null for one to leave alone. False if nothing changed.
bool RedirectSymbols(const link_map* object,
                     absl::FunctionRef<void*(size_t row)> target);

// Edits the words that the loader has filled in for `object`, or will at their
// first call. `target` gets a word's symbol and value, and gives its new value
// or null. False if one of them could not be changed.
bool RebindReferences(
    const link_map* object,
    absl::FunctionRef<void*(const char* name, void* value, bool is_call)>
        target);

// The same for a word of static data. One that is in no writable segment is
// left alone.
void RebindVariable(void** word, absl::FunctionRef<void*(void* value)> target);

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_PATCHING_H_

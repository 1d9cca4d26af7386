// A plugin that is loaded with RTLD_DEEPBIND finds libc's free before ours,
// while libc's strdup, and its host, still allocate through us. Each block that
// it freed would look leaked, and under the replacement would go to the wrong
// heap. It also finds libc's prctl, as does a script's foreign call, and so
// could install a seccomp filter unseen.

#ifndef HEAPSIFT_MALLOC_HOOKS_DEEP_BINDING_H_
#define HEAPSIFT_MALLOC_HOOKS_DEEP_BINDING_H_

namespace heapsift {

// Points those functions in the symbol tables of libc and of the allocator at
// ours, so that the loader binds such plugins to us, with no wrapper around
// dlopen. Call after RouteOperators. dlopen allocates before it binds, so
// start-up is in time.
void CatchDeepBoundPlugins();

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_DEEP_BINDING_H_

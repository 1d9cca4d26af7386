// What a preloadable library needs in place of the C runtime's start files.
// Debian's _init and _fini have no landing pads, though the loader calls them
// through a pointer.

// NOLINTBEGIN(bugprone-reserved-identifier): the ABI's names.
extern "C" {

// Names this library to pthread_atfork.
[[gnu::visibility("hidden")]] void* __dso_handle = &__dso_handle;

// For the stack protector in Debian's archives. On aarch64 it would come from
// glibc's loader, which musl is not. The load address makes it random.
[[gnu::visibility("hidden")]] extern const void* const __stack_chk_guard =
    &__stack_chk_guard;

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

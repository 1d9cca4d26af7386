// For the stack protector in Debian's archives. It would otherwise come from
// glibc's loader, which musl is not. The load address makes it random.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the ABI's name.
extern "C" [[gnu::visibility("hidden")]] const void* const __stack_chk_guard =
    &__stack_chk_guard;

"""Build rules for whole-process tests and the programs that they profile."""

load("//toolchain:one_unit.bzl", "one_unit_test")

# The compiler must keep each allocation and each frame that the source shows.
SUBJECT_COPTS = [
    "-g",
    "-fno-builtin",
    "-fno-optimize-sibling-calls",
    "-fsized-deallocation",
] + select({
    # Signed return addresses, as newer distributions build everything.
    "//toolchain:aarch64": ["-mbranch-protection=pac-ret"],
    "//conditions:default": [],
})

# The flag that links each of Debian's allocators.
ALLOCATOR_LINKOPTS = {
    "jemalloc": "-l:libjemalloc.so.2",
    "mimalloc": "-lmimalloc",
    "tcmalloc": "-l:libtcmalloc_minimal.so.4",
}

def subject_program(name, copts = [], deps = [], linkopts = [], **kwargs):
    """A program or shared library for a test to run under the profiler."""
    kwargs.setdefault("srcs", [name + ".cc"])
    native.cc_binary(
        name = name,
        testonly = True,
        copts = SUBJECT_COPTS + copts,
        linkopts = ["-pthread"] + linkopts,
        deps = deps + ["//tests/harness:subject"],
        **kwargs
    )

def process_test(name, data = [], deps = [], **kwargs):
    """A GoogleTest that runs other processes with the shim preloaded."""
    kwargs.setdefault("srcs", [name + ".cc"])
    one_unit_test(
        name = name,
        # These only wait for other processes, so favour compile time.
        copts = ["-O0"],
        data = data + ["//malloc_hooks:libheapsift.so"],
        deps = deps + ["//tests/harness"],
        **kwargs
    )

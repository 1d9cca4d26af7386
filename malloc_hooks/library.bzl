"""Links a preloadable library."""

# Or the compiler may turn calloc into a call to itself.
HOOK_COPTS = [
    "-fno-builtin",
    "-fsized-deallocation",
]

def preload_library(name, deps, linkopts = [], **kwargs):
    native.cc_binary(
        name = name,
        linkopts = [
            "-Wl,--version-script=$(location //malloc_hooks:exports.lds)",
            "-Wl,-soname," + name,
            "-Wl,-z,defs",
            # Lazy binding would run the loader, on a large frame, inside malloc.
            "-Wl,-z,now",
            "-Wl,-z,nodelete",
            "-Wl,--build-id",
        ] + linkopts + [
            # Drops the C++ runtime and libm, which Bazel appends.
            "-Wl,--as-needed",
        ],
        linkshared = True,
        deps = deps + ["//malloc_hooks:exports.lds"],
        **kwargs
    )
